// CBOR to values, as `src/wire/cbor-read.ts` reads it. That file still reads each item of a rarer kind.

#include "native.h"

typedef struct {
    const uint8_t *start;
    const uint8_t *at;
    Dialect dialect;
    /// Reads the item at a position.
    Value fallback;
} Reader;

static Value read_item(Reader *reader);

static inline int next_major(const Reader *reader) {
    return *reader->at & 0xe0;
}

static inline uint64_t read_big_endian(Reader *reader, int length) {
    uint64_t number = 0;
    while (length-- > 0) number = number << 8 | *reader->at++;
    return number;
}

/// Gives the number in an item's head.
static inline uint64_t read_head(Reader *reader) {
    int size = *reader->at++ & 31;
    return size < 24 ? (uint64_t)size : read_big_endian(reader, 1 << (size - 24));
}

static void skip_item(Reader *reader) {
    for (uint64_t left = 1; left > 0; left--) {
        int major = next_major(reader);
        uint64_t size = read_head(reader);
        if (major == BYTES || major == TEXT) reader->at += size;
        if (major == ARRAY) left += size;
        if (major == MAP) left += 2 * size;
        if (major == TAG) left++;
    }
}

/// Tells whether the next item is an integer of 64 bits, and reads it.
static inline bool read_integer(Reader *reader, int64_t *integer) {
    int major = next_major(reader);
    int64_t size = read_head(reader);
    *integer = major == UNSIGNED ? size : ~size;
    return major <= NEGATIVE && size >= 0;
}

static Value read_array(Reader *reader, uint32_t count) {
    Value array = new_array(count);
    for (uint32_t at = 0; at < count; at++) {
        Value element = read_item(reader);
        if (element == JS_EXCEPTION) {
            release(array);
            return JS_EXCEPTION;
        }
        elements_of(array)[at] = element;
    }
    return array;
}

static Value read_collection(Reader *reader, uint32_t count, bool is_map) {
    Value collection = call_builtin(is_map ? known.new_map : known.new_set, JS_UNDEFINED, 0, NULL);
    while (count-- > 0) {
        Value entry[] = {read_item(reader), JS_UNDEFINED};
        if (is_map && entry[0] != JS_EXCEPTION) entry[1] = read_item(reader);
        bool has_failed = entry[0] == JS_EXCEPTION || entry[1] == JS_EXCEPTION;
        release(has_failed ? collection : call_builtin(is_map ? known.map_set : known.set_add, collection, 2, entry));
        release(entry[0]);
        release(entry[1]);
        if (has_failed) return JS_EXCEPTION;
    }
    return collection;
}

static bool has_text_keys(Reader reader, uint32_t count) {
    while (count-- > 0) {
        if (next_major(&reader) != TEXT) return false;
        skip_item(&reader);
        if (count > 0) skip_item(&reader);
    }
    return true;
}

static Value read_object(Reader *reader, uint32_t count) {
    Value object = made(JS_NewObjectClass(context, CLASS_OBJECT));
    while (count-- > 0) {
        uint32_t length = read_head(reader);
        const uint8_t *key = reader->at;
        reader->at += length;
        Value value = read_item(reader);
        if (value == JS_EXCEPTION) {
            release(object);
            return JS_EXCEPTION;
        }
        Atom name = new_atom(key, length);
        define(object, name, value);
        JS_FreeAtom(context, name);
    }
    return object;
}

/// Tells whether the next item is this key, and reads it and its value.
static bool read_member(Reader *reader, int64_t key, int64_t *value) {
    int64_t found;
    return read_integer(reader, &found) && found == key && read_integer(reader, value);
}

/// Gives undefined for what is left to the fallback.
static Value read_tagged(Reader *reader, uint64_t tag) {
    int64_t first;
    int64_t second;
    switch (tag) {
    case SET_TAG:
    case MAP_TAG: return read_collection(reader, read_head(reader), tag == MAP_TAG);
    case BIGNUM_TAG:
    case BIGNUM_TAG + 1: {
        uint64_t length = read_head(reader);
        if (length > 8 || (first = read_big_endian(reader, length)) < 0) return JS_UNDEFINED;
        return new_bigint(tag == BIGNUM_TAG ? first : ~first);
    }
    case DATE_TAG: return read_integer(reader, &first) && first == (int32_t)first ? new_date(first) : JS_UNDEFINED;
    case TIMESTAMP_TAG: {
        if (read_head(reader) != 2) return JS_UNDEFINED;
        if (!read_member(reader, SECONDS_KEY, &first) || !read_member(reader, MICROS_KEY, &second)) return JS_UNDEFINED;
        int64_t most_seconds = (int64_t)MOST_DAYS * MILLIS_PER_DAY / 1000;
        if (first < -most_seconds || first > most_seconds || second != (int32_t)second) return JS_UNDEFINED;
        return new_timestamp(first * MICROS_PER_SECOND + second);
    }
    default: return JS_UNDEFINED;
    }
}

static Value read_item(Reader *reader) {
    const uint8_t *item = reader->at;
    int major = next_major(reader);
    uint64_t size = read_head(reader);
    switch (major) {
    case UNSIGNED:
    case NEGATIVE: {
        if (size > INT64_MAX) break;
        int64_t integer = major == UNSIGNED ? size : ~size;
        return reader->dialect == EXACT ? new_bigint(integer) : new_integer(integer);
    }
    case TEXT: reader->at += size; return new_string(reader->at - size, size);
    case ARRAY: return read_array(reader, size);
    case MAP:
        if (reader->dialect != EXACT && has_text_keys(*reader, size)) return read_object(reader, size);
        return read_collection(reader, size, true);
    case TAG: {
        Value value = read_tagged(reader, size);
        if (value != JS_UNDEFINED) return value;
        break;
    }
    case SIMPLE:
        if (*item == CBOR_FLOAT64) return new_float(__builtin_bit_cast(double, size));
        if (*item == CBOR_FALSE || *item == CBOR_TRUE) return TAGGED(TAG_BOOL, *item == CBOR_TRUE);
        if (*item == CBOR_NULL) return JS_NULL;
        if (*item == CBOR_UNDEFINED) return JS_UNDEFINED;
    }
    reader->at = item;
    skip_item(reader);
    return call(reader->fallback, TAGGED(TAG_INT, item - reader->start));
}

NATIVE(read_cbor) {
    const uint8_t *start = object_of(arguments[0])->array.elements;
    Reader reader = {start, start + (uint32_t)arguments[1], (Dialect)arguments[2], arguments[3]};
    return read_item(&reader);
}

NATIVE(read_cbor_column) {
    enum { DATA, OFFSETS, VALIDITY, DIALECT, FALLBACK };
    const uint8_t *start = object_of(arguments[DATA])->array.elements;
    const uint32_t *offsets = object_of(arguments[OFFSETS])->array.elements;
    const uint8_t *validity =
        arguments[VALIDITY] == JS_UNDEFINED ? NULL : object_of(arguments[VALIDITY])->array.elements;
    uint32_t rows = object_of(arguments[OFFSETS])->array.count - 1;
    Value values = new_array(rows);
    for (uint32_t row = 0; row < rows; row++) {
        Reader reader = {start, start + offsets[row], (Dialect)arguments[DIALECT], arguments[FALLBACK]};
        Value value = !validity || is_set(validity, row) ? read_item(&reader) : JS_NULL;
        if (value == JS_EXCEPTION) {
            release(values);
            return JS_EXCEPTION;
        }
        elements_of(values)[row] = value;
    }
    return values;
}
