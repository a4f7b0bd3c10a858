// A `cd_any` as the CBOR that an `any` column holds.
#ifndef COFFERDAM_CBOR_H
#define COFFERDAM_CBOR_H

#include "memory.h"

enum { CBOR_UNSIGNED, CBOR_NEGATIVE, CBOR_BYTES, CBOR_TEXT, CBOR_ARRAY, CBOR_MAP, CBOR_TAG, CBOR_SIMPLE };
enum { CBOR_FALSE = 20, CBOR_TRUE, CBOR_NULL, CBOR_ONE_BYTE = 24, CBOR_FLOAT16, CBOR_FLOAT32, CBOR_FLOAT64 };
enum { CBOR_BIGNUM = 2, CBOR_NEGATIVE_BIGNUM, CBOR_DECIMAL, CBOR_DATE = 100, CBOR_TIMESTAMP = 1001 };
enum { CBOR_SECONDS_KEY = 1, CBOR_MICROS_KEY = -6, CD_MICROS_PER_SECOND = 1000000 };

/// Reads the value at `*at`, which the host has checked, and moves past it.
cd_any cd_read_cbor(const uint8_t **at);
void cd_write_cbor(cd_buffer *out, const cd_any *value);

#endif
