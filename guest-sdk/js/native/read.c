// Columns to JavaScript arrays.

#include "native.h"

static inline void *data_of(Value typed_array) {
    return object_of(typed_array)->array.elements;
}

static inline uint32_t count_of(Value array) {
    return object_of(array)->array.count;
}

NATIVE(numbers) {
    int class_id = object_of(arguments[0])->class_id;
    const void *data = data_of(arguments[0]);
    uint32_t count = count_of(arguments[0]);
    Value array = new_array(count);
    Value *values = elements_of(array);
    for (uint32_t row = 0; row < count; row++) {
        switch (class_id) {
        case CLASS_INT32_ARRAY: values[row] = TAGGED(TAG_INT, ((const int32_t *)data)[row]); break;
        case CLASS_BIGINT64_ARRAY: values[row] = new_bigint(((const int64_t *)data)[row]); break;
        case CLASS_FLOAT32_ARRAY: values[row] = new_float(((const float *)data)[row]); break;
        case CLASS_FLOAT64_ARRAY: values[row] = new_float(((const double *)data)[row]); break;
        }
    }
    return array;
}

NATIVE(integers) {
    const int64_t *integers = data_of(arguments[0]);
    uint32_t count = count_of(arguments[0]);
    for (uint32_t row = 0; row < count; row++) {
        if (!is_safe(integers[row])) return JS_UNDEFINED;
    }
    Value array = new_array(count);
    Value *values = elements_of(array);
    for (uint32_t row = 0; row < count; row++) values[row] = new_integer(integers[row]);
    return array;
}

NATIVE(bools) {
    const uint8_t *bits = data_of(arguments[0]);
    uint32_t count = arguments[1];
    Value array = new_array(count);
    Value *values = elements_of(array);
    for (uint32_t row = 0; row < count; row++) values[row] = TAGGED(TAG_BOOL, is_set(bits, row));
    return array;
}

NATIVE(strings) {
    const uint8_t *text = data_of(arguments[0]);
    const uint32_t *offsets = data_of(arguments[1]);
    uint32_t count = count_of(arguments[1]) - 1;
    Value array = new_array(count);
    Value *values = elements_of(array);
    for (uint32_t row = 0; row < count; row++) {
        values[row] = new_string(text + offsets[row], offsets[row + 1] - offsets[row]);
    }
    return array;
}

NATIVE(times) {
    bool are_days = object_of(arguments[0])->class_id == CLASS_INT32_ARRAY;
    const void *data = data_of(arguments[0]);
    uint32_t count = count_of(arguments[0]);
    Value array = new_array(count);
    Value *values = elements_of(array);
    for (uint32_t row = 0; row < count; row++) {
        values[row] = are_days ? new_date(((const int32_t *)data)[row]) : new_timestamp(((const int64_t *)data)[row]);
        if (values[row] == JS_UNDEFINED) {
            release(array);
            return JS_UNDEFINED;
        }
    }
    return array;
}

NATIVE(objects) {
    Shape *shape = object_of(arguments[0])->shape;
    uint32_t count = arguments[1];
    Value *columns = elements_of(arguments[2]);
    uint32_t width = count_of(arguments[2]);
    if (!shape->is_hashed || shape->count != width) return JS_UNDEFINED;
    for (uint32_t field = 0; field < width; field++) {
        if (!dense_array(columns[field]) || count_of(columns[field]) != count) return JS_UNDEFINED;
    }
    Value array = new_array(count);
    Value *rows = elements_of(array);
    for (uint32_t row = 0; row < count; row++) {
        rows[row] = made(JS_NewObjectFromShape(context, retain_shape(shape), CLASS_OBJECT, NULL));
        Value *slots = object_of(rows[row])->slots;
        for (uint32_t field = 0; field < width; field++) slots[field] = retain(elements_of(columns[field])[row]);
    }
    return array;
}

NATIVE(set_nulls) {
    if (!dense_array(arguments[0])) return JS_UNDEFINED;
    Value *values = elements_of(arguments[0]);
    const uint8_t *validity = data_of(arguments[1]);
    for (uint32_t row = 0, count = count_of(arguments[0]); row < count; row++) {
        if (is_set(validity, row)) continue;
        Value filler = values[row];
        values[row] = JS_NULL;
        release(filler);
    }
    return retain(arguments[0]);
}
