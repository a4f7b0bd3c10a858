#include "cbor.h"

#include <math.h>

typedef struct {
    int major, minor;
    uint64_t argument;
} head;

static head read_head(const uint8_t **at) {
    uint8_t first = *(*at)++;
    head found = {first >> 5, first & 31, first & 31};
    if (found.minor < CBOR_ONE_BYTE) return found;
    found.argument = 0;
    for (int left = 1 << (found.minor - CBOR_ONE_BYTE); left > 0; left--) {
        found.argument = found.argument << 8 | *(*at)++;
    }
    return found;
}

static cd_any integer(cd_int128 number) {
    if (number == (int64_t)number) return (cd_any){.kind = CD_ANY_INTEGER, .integer = (int64_t)number};
    return (cd_any){.kind = CD_ANY_DECIMAL, .decimal = {number, 0}};
}

static double half_float(uint64_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 0 ? ldexp(fraction, -24) : ldexp(fraction + 1024, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 ? -size : size;
}

static cd_any simple(head item) {
    cd_any value = {.kind = CD_ANY_FLOAT};
    uint32_t narrow_bits = (uint32_t)item.argument;
    float narrow;
    switch (item.minor) {
    case CBOR_FALSE:
    case CBOR_TRUE: return (cd_any){.kind = CD_ANY_BOOL, .boolean = item.minor == CBOR_TRUE};
    case CBOR_FLOAT16: value.real = half_float(item.argument); return value;
    case CBOR_FLOAT32: value.real = *(float *)memcpy(&narrow, &narrow_bits, sizeof narrow); return value;
    case CBOR_FLOAT64: memcpy(&value.real, &item.argument, sizeof value.real); return value;
    default: return (cd_any){.kind = CD_ANY_NULL};
    }
}

static cd_any tagged(uint64_t tag, cd_any content) {
    cd_int128 sum = 0;
    switch (tag) {
    case CBOR_BIGNUM:
    case CBOR_NEGATIVE_BIGNUM:
        for (size_t at = 0; at < content.bytes.length; at++) sum = sum << 8 | content.bytes.data[at];
        return integer(tag == CBOR_BIGNUM ? sum : ~sum);
    case CBOR_DECIMAL: {
        cd_any exponent = content.list.items[0], units = content.list.items[1];
        sum = units.kind == CD_ANY_INTEGER ? units.integer : units.decimal.units;
        return (cd_any){.kind = CD_ANY_DECIMAL, .decimal = {sum, (int)-exponent.integer}};
    }
    case CBOR_DATE: return (cd_any){.kind = CD_ANY_DATE, .date = {(int32_t)content.integer}};
    case CBOR_TIMESTAMP:
        for (size_t at = 0; at < content.map.length; at++) {
            const cd_any_entry *entry = &content.map.items[at];
            if (entry->key.integer == CBOR_SECONDS_KEY) sum += (cd_int128)entry->value.integer * CD_MICROS_PER_SECOND;
            if (entry->key.integer == CBOR_MICROS_KEY) sum += entry->value.integer;
        }
        return (cd_any){.kind = CD_ANY_TIMESTAMP, .timestamp = {(int64_t)sum}};
    default: cd_panic_(NULL, 0, "panic", "this SDK does not know the CBOR tag %llu", (unsigned long long)tag);
    }
}

cd_any cd_read_cbor(const uint8_t **at) {
    head item = read_head(at);
    size_t length = (size_t)item.argument;
    const uint8_t *data = *at;
    switch (item.major) {
    case CBOR_UNSIGNED: return integer(item.argument);
    case CBOR_NEGATIVE: return integer(~(cd_int128)item.argument);
    case CBOR_BYTES: *at += length; return (cd_any){.kind = CD_ANY_BYTES, .bytes = {data, length}};
    case CBOR_TEXT: *at += length; return (cd_any){.kind = CD_ANY_STRING, .string = {(const char *)data, length}};
    case CBOR_ARRAY: {
        cd_any *items = cd_alloc(length, sizeof *items);
        for (size_t index = 0; index < length; index++) items[index] = cd_read_cbor(at);
        return (cd_any){.kind = CD_ANY_LIST, .list = {items, length, 0}};
    }
    case CBOR_MAP: {
        cd_any_entry *entries = cd_alloc(length, sizeof *entries);
        for (size_t index = 0; index < length; index++) {
            entries[index].key = cd_read_cbor(at);
            entries[index].value = cd_read_cbor(at);
        }
        return (cd_any){.kind = CD_ANY_MAP, .map = {entries, length, 0}};
    }
    case CBOR_TAG: return tagged(item.argument, cd_read_cbor(at));
    default: return simple(item);
    }
}
