// A function's arguments, from JSON into its own struct.
#include "failure.h"
#include "json.h"
#include "types.h"

static cd_status read_value(const cd_type *type, const cd_any *json, const char *path, uint8_t *value);

static const char *member_path(const char *path, const char *name) {
    return *path ? cd_format("%s.%s", path, name).data : name;
}

static cd_status read_row(const cd_type *type, const cd_any *json, const char *path, uint8_t *row) {
    for (size_t at = 0; at < json->map.length; at++) {
        const char *name = cd_json_text(&json->map.items[at].key);
        if (!cd_find_field(type, name)) return CD_REFUSE("unknown argument `%s`", member_path(path, name));
    }
    for (const cd_field *field = type->fields; field < type->fields + type->field_count; field++) {
        CD_PASS(
            read_value(field->type, cd_get(json, field->name), member_path(path, field->name), row + field->offset));
    }
    return CD_OK;
}

static cd_status read_list(const cd_type *element, const cd_any *json, const char *path, uint8_t *value) {
    cd_sequence list = {cd_alloc(json->list.length, element->size), json->list.length, 0};
    for (size_t at = 0; at < list.length; at++) {
        const char *item_path = cd_format("%s[%zu]", path, at).data;
        CD_PASS(read_value(element, &json->list.items[at], item_path, list.items + at * element->size));
    }
    memcpy(value, &list, sizeof list);
    return CD_OK;
}

static cd_status read_dict(const cd_type *entry, const cd_any *json, const char *path, uint8_t *value) {
    cd_sequence dict = {cd_alloc(json->map.length, entry->size), json->map.length, 0};
    for (size_t at = 0; at < dict.length; at++) {
        const cd_any_entry *given = &json->map.items[at];
        const char *entry_path = member_path(path, cd_json_text(&given->key));
        uint8_t *slot = dict.items + at * entry->size;
        CD_PASS(read_value(entry->fields[0].type, &given->key, entry_path, slot + entry->fields[0].offset));
        CD_PASS(read_value(entry->fields[1].type, &given->value, entry_path, slot + entry->fields[1].offset));
    }
    memcpy(value, &dict, sizeof dict);
    return CD_OK;
}

static cd_status store(uint8_t *value, const void *given, const cd_type *type) {
    memcpy(value, given, type->size);
    return CD_OK;
}

static cd_status read_value(const cd_type *type, const cd_any *json, const char *path, uint8_t *value) {
    if (type->kind == CD_KIND_ANY) return store(value, json, type);
    if (type->kind == CD_KIND_NULLABLE) {
        value[type->element->size] = json->kind != CD_ANY_NULL;
        return json->kind == CD_ANY_NULL ? CD_OK : read_value(type->element, json, path, value);
    }
    if (json->kind == CD_ANY_NULL) return CD_REFUSE("missing argument `%s`", path);

    bool is_integer = json->kind == CD_ANY_INTEGER, is_number = is_integer || json->kind == CD_ANY_FLOAT;
    double number = is_integer ? (double)json->integer : is_number ? json->real : 0;
    switch (type->kind) {
    case CD_KIND_BOOL:
        if (json->kind == CD_ANY_BOOL) return store(value, &json->boolean, type);
        break;
    case CD_KIND_INT32:
        if (is_integer && json->integer == (int32_t)json->integer) {
            return store(value, &(int32_t){(int32_t)json->integer}, type);
        }
        break;
    case CD_KIND_INT64:
        if (is_integer) return store(value, &json->integer, type);
        break;
    case CD_KIND_FLOAT32:
        if (is_number) return store(value, &(float){(float)number}, type);
        break;
    case CD_KIND_FLOAT64:
        if (is_number) return store(value, &number, type);
        break;
    case CD_KIND_STRING:
    case CD_KIND_BYTES:
        if (json->kind == CD_ANY_STRING) return store(value, &json->string, type);
        break;
    case CD_KIND_LIST:
        if (json->kind == CD_ANY_LIST) return read_list(type->element, json, path, value);
        break;
    case CD_KIND_DICT:
        if (json->kind == CD_ANY_MAP) return read_dict(type->element, json, path, value);
        break;
    case CD_KIND_ROW:
        if (json->kind == CD_ANY_MAP) return read_row(type, json, path, value);
        break;
    default: return CD_REFUSE("the argument `%s` is a %s, which JSON does not have", path, cd_type_name(type));
    }
    return CD_REFUSE("bad argument `%s`: expected a value of type %s", path, cd_type_name(type));
}

cd_status cd_read_args(const cd_function *function, const cd_any *args) {
    static const cd_any NONE = {.kind = CD_ANY_MAP, .map = {0}};
    if (!function->args.type) return CD_OK;
    return read_value(function->args.type, args->kind == CD_ANY_MAP ? args : &NONE, "", function->args.variable);
}
