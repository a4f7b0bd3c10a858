#include "values.h"

Context *context;
Known known;

int find_property(Shape *shape, Atom name) {
    uint32_t bucket = name * 0x61c88647 >> (__builtin_clz(shape->mask + 1) + 1);
    Property *properties = properties_of(shape);
    for (uint32_t at = shape->table[shape->mask - bucket]; at; at = properties[at - 1].next) {
        if (properties[at - 1].atom == name) return at - 1;
    }
    return -1;
}

void copy(void *to, const void *from, size_t length) {
    uint8_t *target = to;
    const uint8_t *source = from;
    if (length > 128) {
        __builtin_memcpy(to, from, length);
    } else if (length >= 8) {
        for (size_t at = 0; at < length - 8; at += 8) *(Word *)(target + at) = *(const Word *)(source + at);
        *(Word *)(target + length - 8) = *(const Word *)(source + length - 8);
    } else {
        for (size_t at = 0; at < length; at++) target[at] = source[at];
    }
}

bool is_ascii(const uint8_t *bytes, size_t length) {
    uint64_t seen = 0;
    if (length >= 8) {
        for (size_t at = 0; at < length - 8; at += 8) seen |= *(const Word *)(bytes + at);
        seen |= *(const Word *)(bytes + length - 8);
    } else {
        for (size_t at = 0; at < length; at++) seen |= bytes[at];
    }
    return (seen & HIGH_BITS) == 0;
}

/// Decodes text that has no character past U+00FF, which the engine keeps in one byte each. Gives how many there are,
/// or -1 for any other text.
static int decode_latin1(uint8_t *characters, const uint8_t *utf8, size_t length) {
    int count = 0;
    for (size_t at = 0; at < length; at++) {
        uint8_t byte = utf8[at];
        if (byte > 0xc3) return -1;
        characters[count++] = byte < 0x80 ? byte : byte << 6 | (utf8[++at] & 0x3f);
    }
    return count;
}

static inline Value finish_string(String *string, size_t length) {
    *string = (String){.length = length};
    ((uint8_t *)(string + 1))[length] = 0;
    *references(string) = 1;
    return TAGGED(TAG_STRING, (uintptr_t)string);
}

Value new_narrow_string(const uint8_t *characters, size_t length) {
    String *string = allocated(js_malloc(context, sizeof(String) + length + 1));
    copy(string + 1, characters, length);
    return finish_string(string, length);
}

Value new_string(const uint8_t *utf8, size_t length) {
    if (is_ascii(utf8, length)) return new_narrow_string(utf8, length);
    String *string = allocated(js_malloc(context, sizeof(String) + length + 1));
    int count = decode_latin1((uint8_t *)(string + 1), utf8, length);
    if (count >= 0) return finish_string(string, count);
    js_free_rt(context->runtime, string);
    return made(JS_NewStringLen(context, utf8, length));
}

Atom new_atom(const uint8_t *utf8, size_t length) {
    Atom atom;
    if (is_ascii(utf8, length)) {
        atom = JS_NewAtomLen(context, utf8, length);
    } else {
        Value name = new_string(utf8, length);
        atom = JS_ValueToAtomInternal(context, name, 0);
        release(name);
    }
    if (!atom) __builtin_trap();
    return atom;
}

Value new_array(uint32_t count) {
    Value length = TAGGED(TAG_INT, count);
    Value array = made(JS_NewObjectFromShape(context, retain_shape(context->array_shape), CLASS_ARRAY, &length));
    if (count == 0) return array;
    if (count > INT32_MAX / sizeof(Value)) __builtin_trap();
    Value *elements = allocated(js_malloc(context, count * sizeof(Value)));
    for (uint32_t at = 0; at < count; at++) elements[at] = JS_UNDEFINED;
    object_of(array)->array.elements = elements;
    object_of(array)->array.capacity = count;
    object_of(array)->array.count = count;
    return array;
}

Value new_bytes(uint32_t count) {
    Value arguments[] = {new_integer(count), JS_UNDEFINED, JS_UNDEFINED};
    return call_builtin(known.new_bytes, JS_UNDEFINED, 3, arguments);
}

Value new_function(Function *code, const char *name, int arity, int magic) {
    return made(JS_NewCFunction3(context, code, name, arity, TAKES_MAGIC, magic, context->function_prototype, 0));
}

static Value new_time(Object *example, int64_t millis, Value remainder) {
    if (__builtin_llabs(millis) > (int64_t)MOST_DAYS * MILLIS_PER_DAY) return JS_UNDEFINED;
    Value time = made(JS_NewObjectFromShape(context, retain_shape(example->shape), CLASS_DATE, &remainder));
    object_of(time)->time = new_float((double)millis);
    return time;
}

Value new_timestamp(int64_t micros) {
    return new_time(known.timestamp, floor_divide(micros, 1000), new_bigint((micros % 1000 + 1000) % 1000));
}

Value new_date(int64_t days) {
    return new_time(known.date, days * MILLIS_PER_DAY, TAGGED(TAG_INT, 0));
}

bool to_micros(Value value, int64_t *micros) {
    Object *time = instance_of(value, CLASS_DATE);
    int64_t millis;
    if (!time || !to_integer(time->time, &millis)) return false;
    *micros = millis * 1000;
    if (time->shape != known.timestamp->shape) return has_own_class_prototype(time) && time->shape->count == 0;
    *micros += (int32_t)time->slots[0];
    return tag_of(time->slots[0]) == TAG_SHORT_BIGINT;
}

bool to_days(Value value, int64_t *days) {
    Object *date = instance_of(value, CLASS_DATE);
    int64_t millis;
    if (!date || date->shape != known.date->shape || !to_integer(date->time, &millis)) return false;
    *days = floor_divide(millis, MILLIS_PER_DAY);
    return date->slots[0] == TAGGED(TAG_INT, 0);
}
