#include "cbor.h"

static void write_big_endian(cd_buffer *out, uint64_t number, int size) {
    uint8_t *bytes = cd_extend(out, (size_t)size);
    for (; size > 0; number >>= 8) bytes[--size] = (uint8_t)number;
}

static void write_head(cd_buffer *out, int major, uint64_t argument) {
    int width = (argument > UINT8_MAX) + (argument > UINT16_MAX) + (argument > UINT32_MAX);
    *cd_extend(out, 1) = (uint8_t)(major << 5 | (argument < CBOR_ONE_BYTE ? (int)argument : CBOR_ONE_BYTE + width));
    if (argument >= CBOR_ONE_BYTE) write_big_endian(out, argument, 1 << width);
}

static void write_integer(cd_buffer *out, cd_int128 number) {
    cd_int128 magnitude = number < 0 ? ~number : number;
    if (magnitude <= UINT64_MAX) {
        write_head(out, number < 0 ? CBOR_NEGATIVE : CBOR_UNSIGNED, (uint64_t)magnitude);
        return;
    }
    write_head(out, CBOR_TAG, number < 0 ? CBOR_NEGATIVE_BIGNUM : CBOR_BIGNUM);
    write_head(out, CBOR_BYTES, sizeof magnitude);
    write_big_endian(out, (uint64_t)(magnitude >> 64), 8);
    write_big_endian(out, (uint64_t)magnitude, 8);
}

static void write_timestamp(cd_buffer *out, int64_t micros) {
    int64_t seconds = micros / CD_MICROS_PER_SECOND, rest = micros % CD_MICROS_PER_SECOND;
    write_head(out, CBOR_TAG, CBOR_TIMESTAMP);
    write_head(out, CBOR_MAP, 2);
    write_integer(out, CBOR_SECONDS_KEY);
    write_integer(out, rest < 0 ? seconds - 1 : seconds);
    write_integer(out, CBOR_MICROS_KEY);
    write_integer(out, rest < 0 ? rest + CD_MICROS_PER_SECOND : rest);
}

void cd_write_cbor(cd_buffer *out, const cd_any *value) {
    uint64_t bits;
    switch (value->kind) {
    case CD_ANY_NULL: write_head(out, CBOR_SIMPLE, CBOR_NULL); return;
    case CD_ANY_BOOL: write_head(out, CBOR_SIMPLE, value->boolean ? CBOR_TRUE : CBOR_FALSE); return;
    case CD_ANY_INTEGER: write_integer(out, value->integer); return;
    case CD_ANY_TIMESTAMP: write_timestamp(out, value->timestamp.micros); return;
    case CD_ANY_FLOAT:
        memcpy(&bits, &value->real, sizeof bits);
        *cd_extend(out, 1) = CBOR_SIMPLE << 5 | CBOR_FLOAT64;
        write_big_endian(out, bits, sizeof bits);
        return;
    case CD_ANY_STRING:
    case CD_ANY_BYTES:
        write_head(out, value->kind == CD_ANY_STRING ? CBOR_TEXT : CBOR_BYTES, value->bytes.length);
        cd_append(out, value->bytes.data, value->bytes.length);
        return;
    case CD_ANY_DATE:
        write_head(out, CBOR_TAG, CBOR_DATE);
        write_integer(out, value->date.days);
        return;
    case CD_ANY_DECIMAL:
        write_head(out, CBOR_TAG, CBOR_DECIMAL);
        write_head(out, CBOR_ARRAY, 2);
        write_integer(out, -value->decimal.scale);
        write_integer(out, value->decimal.units);
        return;
    case CD_ANY_LIST:
        write_head(out, CBOR_ARRAY, value->list.length);
        for (size_t at = 0; at < value->list.length; at++) cd_write_cbor(out, &value->list.items[at]);
        return;
    case CD_ANY_MAP:
        write_head(out, CBOR_MAP, value->map.length);
        for (size_t at = 0; at < value->map.length; at++) {
            cd_write_cbor(out, &value->map.items[at].key);
            cd_write_cbor(out, &value->map.items[at].value);
        }
        return;
    }
    cd_panic_(NULL, 0, "panic", "a `cd_any` has the kind %d, which does not exist", (int)value->kind);
}
