#include "types.h"
#include "failure.h"
#include "json.h"

#define BUILT_IN(Type, type_kind) const cd_type cd_type_of_##Type = {.kind = type_kind, .name = #Type, sizeof(Type)}

BUILT_IN(bool, CD_KIND_BOOL);
BUILT_IN(int32_t, CD_KIND_INT32);
BUILT_IN(int64_t, CD_KIND_INT64);
BUILT_IN(float, CD_KIND_FLOAT32);
BUILT_IN(double, CD_KIND_FLOAT64);
BUILT_IN(cd_timestamp, CD_KIND_TIMESTAMP);
BUILT_IN(cd_date, CD_KIND_DATE);
BUILT_IN(cd_string, CD_KIND_STRING);
BUILT_IN(cd_bytes, CD_KIND_BYTES);
BUILT_IN(cd_any, CD_KIND_ANY);

static const struct {
    const char *name;
    size_t size;
} KINDS[] = {
    [CD_KIND_BOOL] = {"bool", sizeof(bool)},          [CD_KIND_INT32] = {"int32", sizeof(int32_t)},
    [CD_KIND_INT64] = {"int64", sizeof(int64_t)},     [CD_KIND_FLOAT32] = {"float32", sizeof(float)},
    [CD_KIND_FLOAT64] = {"float64", sizeof(double)},  [CD_KIND_TIMESTAMP] = {"timestamp", sizeof(cd_timestamp)},
    [CD_KIND_DATE] = {"date", sizeof(cd_date)},       [CD_KIND_DECIMAL] = {"decimal", sizeof(cd_int128)},
    [CD_KIND_STRING] = {"string", sizeof(cd_string)}, [CD_KIND_BYTES] = {"bytes", sizeof(cd_bytes)},
    [CD_KIND_ANY] = {"any", sizeof(cd_any)},          [CD_KIND_LIST] = {"list", sizeof(cd_sequence)},
    [CD_KIND_DICT] = {"map", sizeof(cd_sequence)},    [CD_KIND_ROW] = {"struct", 0},
};

const char *cd_type_name(const cd_type *type) {
    return type->kind == CD_KIND_NULLABLE ? cd_type_name(type->element) : KINDS[type->kind].name;
}

void cd_write_type(cd_buffer *json, const cd_type *type, const char *name) {
    bool is_nullable = type->kind == CD_KIND_NULLABLE || type->kind == CD_KIND_ANY;
    if (type->kind == CD_KIND_NULLABLE) type = type->element;
    if (type->kind == CD_KIND_NULLABLE) cd_panic_(NULL, 0, "panic", "`%s` is nullable already", type->name);
    cd_append_text(json, cd_format("{\"type\":\"%s\"", cd_type_name(type)).data);
    cd_write_member(json, "name", name);
    if (is_nullable) cd_append_text(json, ",\"nullable\":true");
    if (type->kind == CD_KIND_DECIMAL) {
        cd_append_text(json, cd_format(",\"scale\":%d", type->scale).data);
    } else if (type->kind == CD_KIND_LIST) {
        cd_append_text(json, ",\"element\":");
        cd_write_type(json, type->element, NULL);
    } else if (type->kind == CD_KIND_DICT) {
        cd_append_text(json, ",\"key\":");
        cd_write_type(json, type->element->fields[0].type, NULL);
        cd_append_text(json, ",\"value\":");
        cd_write_type(json, type->element->fields[1].type, NULL);
    } else if (type->kind == CD_KIND_ROW) {
        cd_append_text(json, ",\"fields\":[");
        for (size_t at = 0; at < type->field_count; at++) {
            if (at > 0) cd_append_text(json, ",");
            cd_write_type(json, type->fields[at].type, type->fields[at].name);
        }
        cd_append_text(json, "]");
    }
    cd_append_text(json, "}");
}

const cd_field *cd_find_field(const cd_type *row, const char *name) {
    for (size_t at = 0; at < row->field_count; at++) {
        if (strcmp(row->fields[at].name, name) == 0) return &row->fields[at];
    }
    return NULL;
}

size_t cd_add_slot(cd_type *row, const cd_type *type) {
    size_t offset = cd_aligned(row->size);
    row->size = cd_aligned(offset + type->size);
    return offset;
}

static cd_status read_fields(const cd_any *json, size_t count, cd_type *row) {
    cd_field *fields = cd_alloc(count, sizeof *fields);
    *row = (cd_type){.kind = CD_KIND_ROW, .fields = fields, .field_count = count};
    for (size_t at = 0; at < count; at++) {
        CD_PASS(cd_read_type(&json[at], &fields[at].type));
        fields[at].name = cd_json_text(cd_get(&json[at], "name"));
        fields[at].offset = cd_add_slot(row, fields[at].type);
    }
    return CD_OK;
}

cd_status cd_read_type(const cd_any *json, const cd_type **type) {
    const char *name = cd_json_text(cd_get(json, "type"));
    cd_kind kind = CD_KIND_BOOL;
    while (strcmp(KINDS[kind].name, name) != 0) {
        if (kind++ == CD_KIND_ROW) return CD_REFUSE("this SDK does not know the type `%s`", name);
    }
    cd_type *made = cd_alloc(1, sizeof *made);
    *made = (cd_type){.kind = kind, .size = KINDS[kind].size, .scale = (int)cd_get(json, "scale")->integer};
    if (kind == CD_KIND_LIST) {
        CD_PASS(cd_read_type(cd_get(json, "element"), &made->element));
    } else if (kind == CD_KIND_DICT) {
        cd_type *entry = cd_alloc(1, sizeof *entry);
        CD_PASS(read_fields((cd_any[]){*cd_get(json, "key"), *cd_get(json, "value")}, 2, entry));
        made->element = entry;
    } else if (kind == CD_KIND_ROW) {
        const cd_any *fields = cd_get(json, "fields");
        CD_PASS(read_fields(fields->list.items, fields->list.length, made));
    }
    *type = made;
    if (!cd_get(json, "nullable")->boolean) return CD_OK;
    cd_type *nullable = cd_alloc(1, sizeof *nullable);
    *nullable = (cd_type){.kind = CD_KIND_NULLABLE, .size = cd_aligned(made->size + 1), .element = made};
    *type = nullable;
    return CD_OK;
}
