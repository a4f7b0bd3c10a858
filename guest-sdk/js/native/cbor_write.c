// Common values to CBOR, with the same bytes as `src/wire/cbor-write.ts` gives.
//
// No JavaScript runs in here. A value that would need some, such as one with a getter or a `toJSON`, is declined. So is
// each that is not data, so that the errors have one source.

#include "native.h"

#define MOST_DEPTH 64

/// One store of all eight bytes is quicker than a loop over those that stay.
static inline void push_big_endian(Buffer *buffer, uint64_t number, int length) {
    if (length == 0) return;
    PUSH(buffer, uint64_t, __builtin_bswap64(number << 8 * (8 - length)));
    buffer->length -= 8 - length;
}

__attribute__((always_inline)) static inline void push_head(Buffer *buffer, int major, uint64_t size) {
    if (size < 24) {
        PUSH(buffer, uint8_t, major + size);
        return;
    }
    int power = (size > UINT8_MAX) + (size > UINT16_MAX) + (size > UINT32_MAX);
    PUSH(buffer, uint8_t, major + 24 + power);
    push_big_endian(buffer, size, 1 << power);
}

static void push_integer(Buffer *buffer, int64_t integer) {
    push_head(buffer, integer < 0 ? NEGATIVE : UNSIGNED, integer < 0 ? ~integer : integer);
}

static void push_bignum(Buffer *buffer, int64_t integer) {
    uint64_t size = integer < 0 ? ~integer : integer;
    int length = size ? 8 - __builtin_clzll(size) / 8 : 0;
    push_head(buffer, TAG, BIGNUM_TAG + (integer < 0));
    push_head(buffer, BYTES, length);
    push_big_endian(buffer, size, length);
}

static void push_number(Buffer *buffer, Value value, Dialect dialect) {
    double number = number_of(value);
    uint64_t bits = number == number ? __builtin_bit_cast(uint64_t, number) : QUIET_NAN;
    bool is_negative_zero = bits == 1ull << 63;
    int64_t integer;
    if (dialect != EXACT && !is_negative_zero && to_integer(value, &integer)) return push_integer(buffer, integer);
    PUSH(buffer, uint8_t, CBOR_FLOAT64);
    push_big_endian(buffer, bits, 8);
}

static void push_text(Buffer *buffer, const String *string) {
    // The head of short ASCII is known before the text is read.
    if (string->length < 24 && push_ascii(buffer, string, 1)) {
        buffer->bytes[buffer->length - string->length - 1] = TEXT + string->length;
        return;
    }
    uint32_t length = utf8_length(string);
    push_head(buffer, TEXT, length);
    push_utf8(buffer, string, length);
}

static bool push_array(Buffer *buffer, Object *array, Dialect dialect, int depth) {
    Value *elements = array->array.elements;
    push_head(buffer, ARRAY, array->array.count);
    for (uint32_t at = 0; at < array->array.count; at++) {
        if (!push_cbor(buffer, elements[at], dialect, depth)) return false;
    }
    return true;
}

/// The name of a property that `Object.entries` lists in its own place. JavaScript moves numbers to the front.
static const String *listed_name(Property property) {
    if (!property.atom || property.atom & INDEX_ATOM) return NULL;
    if (property.flags & PROPERTY_INDIRECT || !(property.flags & PROPERTY_ENUMERABLE)) return NULL;
    const String *name = context->runtime->atoms[property.atom];
    if (name->atom_type != STRING_ATOM) return NULL;
    // Only the largest indexes have no `INDEX_ATOM`.
    uint8_t first = *(const uint8_t *)characters_of(name);
    return name->length == 10 && first >= '2' && first <= '4' ? NULL : name;
}

static bool push_object(Buffer *buffer, Object *object, Dialect dialect, int depth) {
    Shape *shape = object->shape;
    push_head(buffer, MAP, shape->count - shape->deleted);
    for (uint32_t at = 0; at < shape->count; at++) {
        Property property = properties_of(shape)[at];
        if (!property.atom) continue;
        const String *name = listed_name(property);
        if (!name) return false;
        push_text(buffer, name);
        if (!push_cbor(buffer, object->slots[at], dialect, depth)) return false;
    }
    return true;
}

static bool push_collection(Buffer *buffer, Object *object, Dialect dialect, int depth) {
    bool is_map = object->class_id == CLASS_MAP;
    // The host gets a set's members sorted.
    if (!has_own_class_prototype(object) || object->shape->count > 0 || (!is_map && dialect != STORED)) return false;
    if (dialect == STORED) push_head(buffer, TAG, is_map ? MAP_TAG : SET_TAG);
    push_head(buffer, is_map ? MAP : ARRAY, object->collection->count);
    Link *end = &object->collection->entries;
    for (Link *link = end->next; link != end; link = link->next) {
        Entry *entry = (Entry *)((uint8_t *)link - offsetof(Entry, link));
        if (entry->is_deleted) continue;
        if (dialect != STORED && is_nullish(entry->key)) return false;
        if (!push_cbor(buffer, entry->key, dialect, depth)) return false;
        if (is_map && !push_cbor(buffer, entry->value, dialect, depth)) return false;
    }
    return true;
}

static bool push_time(Buffer *buffer, Value value) {
    int64_t amount;
    if (to_days(value, &amount)) {
        push_head(buffer, TAG, DATE_TAG);
        push_integer(buffer, amount);
        return true;
    }
    if (!to_micros(value, &amount)) return false;
    int64_t seconds = floor_divide(amount, MICROS_PER_SECOND);
    push_head(buffer, TAG, TIMESTAMP_TAG);
    push_head(buffer, MAP, 2);
    push_integer(buffer, SECONDS_KEY);
    push_integer(buffer, seconds);
    push_integer(buffer, MICROS_KEY);
    push_integer(buffer, amount - seconds * MICROS_PER_SECOND);
    return true;
}

static bool push_any_object(Buffer *buffer, Value value, Dialect dialect, int depth) {
    Object *object = object_of(value);
    switch (object->class_id) {
    case CLASS_OBJECT: return plain_object(value) && push_object(buffer, object, dialect, depth);
    case CLASS_ARRAY: return dense_array(value) && push_array(buffer, object, dialect, depth);
    case CLASS_MAP:
    case CLASS_SET: return push_collection(buffer, object, dialect, depth);
    case CLASS_DATE: return push_time(buffer, value);
    default: return false;
    }
}

bool push_cbor(Buffer *buffer, Value value, Dialect dialect, int depth) {
    switch (tag_of(value)) {
    case TAG_STRING:
    case TAG_ROPE: {
        Value string = flatten(value);
        push_text(buffer, pointer_of(string));
        release(string);
        return true;
    }
    case TAG_OBJECT: return depth < MOST_DEPTH && push_any_object(buffer, value, dialect, depth + 1);
    case TAG_BOOL: PUSH(buffer, uint8_t, (uint32_t)value ? CBOR_TRUE : CBOR_FALSE); return true;
    case TAG_NULL: PUSH(buffer, uint8_t, CBOR_NULL); return true;
    case TAG_UNDEFINED: PUSH(buffer, uint8_t, dialect == STORED ? CBOR_UNDEFINED : CBOR_NULL); return true;
    case TAG_SHORT_BIGINT:
    case TAG_BIGINT: {
        int64_t integer;
        if (!to_integer(value, &integer)) return false;
        if (dialect == STORED) {
            push_bignum(buffer, integer);
        } else {
            push_integer(buffer, integer);
        }
        return true;
    }
    default:
        if (!is_number(value)) return false;
        push_number(buffer, value, dialect);
        return true;
    }
}

NATIVE(write_cbor) {
    Buffer buffer = {0};
    if (push_cbor(&buffer, arguments[0], (Dialect)arguments[1], 0)) return take_bytes(&buffer);
    discard(&buffer);
    return JS_UNDEFINED;
}
