// Builds a column in the ABI's layout, one value at a time.
//
// A value of the usual form for its type is checked and copied here, and no JavaScript runs meanwhile. Any other goes
// to the SDK's check, which throws or gives a *cell*: see `src/wire/check.ts`. So what fits is decided in one place.

#include "native.h"

/// As `KINDS` in `native.ts`.
typedef enum {
    KIND_BOOL,
    KIND_INT32,
    KIND_DATE,
    KIND_FLOAT32,
    KIND_INT64,
    KIND_TIMESTAMP,
    KIND_FLOAT64,
    KIND_DECIMAL,
    KIND_STRING,
    KIND_BYTES,
    KIND_ANY,
    KIND_LIST,
    KIND_MAP,
    KIND_STRUCT,
} Kind;

typedef struct Column {
    Kind kind;
    bool is_nullable;
    Dialect dialect;
    /// As a struct's field.
    Atom name;
    uint32_t width;
    struct Column *children;
    uint32_t rows;
    /// The rows that are null, in order.
    Buffer nulls;
    /// Each row's value if those have a fixed size, with a byte for a bool. Otherwise, each row's end.
    Buffer values;
    Buffer data;
} Column;

typedef struct {
    Column column;
    Value check;
} Builder;

/// The address of each builder. A builder's `add` has its position in here as its magic.
static Buffer builders;

static inline uint32_t value_size(Kind kind) {
    if (kind == KIND_STRUCT) return 0;
    if (kind == KIND_BOOL) return 1;
    if (kind == KIND_DECIMAL) return 16;
    return kind >= KIND_INT64 && kind <= KIND_FLOAT64 ? 8 : 4;
}

static inline bool has_offsets(Kind kind) {
    return kind >= KIND_STRING && kind <= KIND_MAP;
}

static inline bool has_data(Kind kind) {
    return kind >= KIND_STRING && kind <= KIND_ANY;
}

static inline void end_row(Column *column) {
    if (has_offsets(column->kind)) {
        PUSH(&column->values, uint32_t, has_data(column->kind) ? column->data.length : column->children->rows);
    }
    column->rows++;
}

/// Adds what stands in a null's slot.
static void add_filler(Column *column) {
    if (column->kind == KIND_STRUCT) {
        for (uint32_t at = 0; at < column->width; at++) add_filler(&column->children[at]);
    } else if (column->kind == KIND_ANY) {
        PUSH(&column->data, uint8_t, CBOR_NULL);
    } else if (!has_offsets(column->kind)) {
        for (uint32_t left = value_size(column->kind); left > 0; left--) PUSH(&column->values, uint8_t, 0);
    }
    end_row(column);
}

static void add_null(Column *column) {
    PUSH(&column->nulls, uint32_t, column->rows);
    add_filler(column);
}

static void push_string(Buffer *buffer, Value value, bool is_binary) {
    Value flat = flatten(value);
    const String *string = pointer_of(flat);
    if (is_binary) {
        push_binary(buffer, string);
    } else if (!push_ascii(buffer, string, 0)) {
        push_utf8(buffer, string, utf8_length(string));
    }
    release(flat);
}

static bool add_value(Column *column, Value value);

static bool add_fields(Column *column, Object *row) {
    Shape *shape = row->shape;
    Property *properties = properties_of(shape);
    for (uint32_t field = 0; field < column->width; field++) {
        Column *child = &column->children[field];
        bool is_in_place = field < shape->count && properties[field].atom == child->name;
        int at = is_in_place ? (int)field : find_property(shape, child->name);
        if (at >= 0 && properties[at].flags & PROPERTY_INDIRECT) return false;
        if (!add_value(child, at < 0 ? JS_NULL : row->slots[at])) return false;
    }
    return true;
}

static bool add_elements(Column *element, Object *array) {
    for (uint32_t at = 0; at < array->array.count; at++) {
        if (!add_value(element, ((Value *)array->array.elements)[at])) return false;
    }
    return true;
}

/// Tells whether the value has the usual form. If not, a part of it may have been added.
static inline bool push_value(Column *column, Value value) {
    int64_t integer;
    Object *object;
    switch (column->kind) {
    case KIND_BOOL:
        if (tag_of(value) != TAG_BOOL) return false;
        PUSH(&column->values, uint8_t, (uint32_t)value != 0);
        return true;
    case KIND_INT32:
    case KIND_DATE:
        if (!(column->kind == KIND_DATE ? to_days(value, &integer) : to_integer(value, &integer))) return false;
        PUSH(&column->values, int32_t, integer);
        return integer == (int32_t)integer;
    case KIND_INT64:
    case KIND_TIMESTAMP:
        if (!(column->kind == KIND_INT64 ? to_integer(value, &integer) : to_micros(value, &integer))) return false;
        PUSH(&column->values, int64_t, integer);
        return true;
    case KIND_FLOAT32:
        if (!is_number(value)) return false;
        PUSH(&column->values, float, number_of(value));
        return true;
    case KIND_FLOAT64:
        if (!is_number(value)) return false;
        PUSH(&column->values, double, number_of(value));
        return true;
    case KIND_BYTES:
        if (!(object = instance_of(value, CLASS_UINT8_ARRAY))) return false;
        copy(extend(&column->data, object->array.count), object->array.elements, object->array.count);
        return true;
    case KIND_STRING:
        if (!is_string(value)) return false;
        push_string(&column->data, value, false);
        return true;
    case KIND_ANY: return push_cbor(&column->data, value, column->dialect, 0);
    case KIND_LIST: return (object = dense_array(value)) && add_elements(column->children, object);
    case KIND_STRUCT: return (object = plain_object(value)) && add_fields(column, object);
    default: return false;
    }
}

static bool add_value(Column *column, Value value) {
    // An accumulator's null is a value like any other.
    if (is_nullish(value) && column->dialect != STORED) {
        if (column->is_nullable) add_null(column);
        return column->is_nullable;
    }
    if (!push_value(column, value)) return false;
    end_row(column);
    return true;
}

static void push_decimal(Buffer *buffer, Value units) {
    bool is_short = tag_of(units) == TAG_SHORT_BIGINT;
    const BigInt *big = pointer_of(units);
    int32_t limb = 0;
    for (uint32_t at = 0; at < 4; at++) {
        bool is_past_end = at >= (is_short ? 1 : big->length);
        limb = is_past_end ? limb >> 31 : is_short ? (int32_t)units : (int32_t)big->limbs[at];
        PUSH(buffer, int32_t, limb);
    }
}

/// The SDK makes the arrays in a cell, and they have no holes.
static Value *cells_in(Value array) {
    return ((Object *)allocated(dense_array(array)))->array.elements;
}

static void add_cell(Column *column, Value cell) {
    if (cell == JS_NULL) return add_null(column);
    switch (column->kind) {
    case KIND_DATE: PUSH(&column->values, int32_t, number_of(cell)); break;
    case KIND_TIMESTAMP: {
        int64_t micros = 0;
        to_integer(cell, &micros);
        PUSH(&column->values, int64_t, micros);
        break;
    }
    case KIND_DECIMAL: push_decimal(&column->values, cell); break;
    case KIND_BYTES:
    case KIND_ANY: push_string(&column->data, cell, true); break;
    case KIND_LIST:
    case KIND_MAP: {
        Value *elements = cells_in(cell);
        for (uint32_t at = 0; at < object_of(cell)->array.count; at++) {
            Value *tuple = column->kind == KIND_MAP ? cells_in(elements[at]) : &elements[at];
            for (uint32_t child = 0; child < column->width; child++) add_cell(&column->children[child], tuple[child]);
        }
        break;
    }
    case KIND_STRUCT:
        for (uint32_t at = 0; at < column->width; at++) add_cell(&column->children[at], cells_in(cell)[at]);
        break;
    default: push_value(column, cell);
    }
    end_row(column);
}

/// Drops all that came after so many rows, a part of a row too.
static void truncate(Column *column, uint32_t rows) {
    const uint32_t *nulls = (const uint32_t *)column->nulls.bytes;
    while (column->nulls.length > 0 && nulls[column->nulls.length / 4 - 1] >= rows) column->nulls.length -= 4;
    column->rows = rows;
    column->values.length = rows * value_size(column->kind);
    uint32_t end = rows;
    if (has_offsets(column->kind) && rows > 0) end = ((const uint32_t *)column->values.bytes)[rows - 1];
    if (has_data(column->kind)) column->data.length = end;
    for (uint32_t at = 0; at < column->width; at++) truncate(&column->children[at], end);
}

static Value take_validity(Column *column) {
    Value validity = new_bytes(column->nulls.length > 0 ? (column->rows + 7) / 8 : 0);
    uint8_t *bits = object_of(validity)->array.elements;
    const uint32_t *nulls = (const uint32_t *)column->nulls.bytes;
    if (column->nulls.length > 0) {
        for (uint32_t row = 0; row < column->rows; row++) bits[row >> 3] |= 1 << (row & 7);
    }
    for (uint32_t at = 0; at < column->nulls.length / 4; at++) bits[nulls[at] >> 3] &= ~(1 << (nulls[at] & 7));
    discard(&column->nulls);
    return validity;
}

static Value take_values(Column *column) {
    Buffer *values = &column->values;
    if (column->kind != KIND_BOOL && !has_offsets(column->kind)) return take_bytes(values);
    Value taken = new_bytes(column->kind == KIND_BOOL ? (column->rows + 7) / 8 : values->length + 4);
    uint8_t *bytes = object_of(taken)->array.elements;
    if (column->kind == KIND_BOOL) {
        for (uint32_t row = 0; row < column->rows; row++) bytes[row >> 3] |= values->bytes[row] << (row & 7);
    } else {
        copy(bytes + 4, values->bytes, values->length);
    }
    discard(values);
    return taken;
}

static void take_buffers(Column *column, Value buffers) {
    append(buffers, take_validity(column));
    if (column->kind != KIND_STRUCT) append(buffers, take_values(column));
    if (has_data(column->kind)) append(buffers, take_bytes(&column->data));
    for (uint32_t at = 0; at < column->width; at++) take_buffers(&column->children[at], buffers);
    column->rows = 0;
}

static Column planned(Value plan) {
    enum { NAME, KIND, IS_NULLABLE, DIALECT, CHILDREN };
    Value *parts = cells_in(plan);
    Column column = {
        .kind = (Kind)parts[KIND],
        .is_nullable = (uint32_t)parts[IS_NULLABLE],
        .dialect = (Dialect)parts[DIALECT],
        .name = JS_ValueToAtomInternal(context, parts[NAME], 0),
        .width = object_of(plan)->array.count - CHILDREN,
    };
    if (column.width > 0) column.children = allocated(js_malloc(context, column.width * sizeof(Column)));
    for (uint32_t at = 0; at < column.width; at++) column.children[at] = planned(parts[CHILDREN + at]);
    return column;
}

static inline Builder *builder_at(int position) {
    return ((Builder **)builders.bytes)[position];
}

static NATIVE(add) {
    Builder *builder = builder_at(magic);
    uint32_t rows = builder->column.rows;
    if (add_value(&builder->column, arguments[0])) return JS_UNDEFINED;
    truncate(&builder->column, rows);
    Value cell = call(builder->check, arguments[0]);
    if (cell == JS_EXCEPTION) return JS_EXCEPTION;
    add_cell(&builder->column, cell);
    release(cell);
    return JS_UNDEFINED;
}

NATIVE(builder) {
    uint32_t position = builders.length / sizeof(Builder *);
    if (position > INT16_MAX) return JS_UNDEFINED;
    Builder *builder = allocated(js_malloc(context, sizeof(Builder)));
    *builder = (Builder){planned(arguments[0]), retain(arguments[1])};
    PUSH(&builders, Builder *, builder);
    return new_function(native_add, "add", 1, position);
}

NATIVE(truncate) {
    truncate(&builder_at(object_of(arguments[0])->function.magic)->column, (uint32_t)number_of(arguments[1]));
    return JS_UNDEFINED;
}

NATIVE(take) {
    Column *column = &builder_at(object_of(arguments[0])->function.magic)->column;
    Value taken = new_array(0);
    append(taken, TAGGED(TAG_INT, column->rows));
    take_buffers(column, taken);
    return taken;
}
