// The functions that the SDK calls. `src/wire/native.ts` says what each takes and gives, and they trust it to.

#pragma once

#include "buffer.h"

/// Declares one of them. The engine fills `arguments` with undefined up to the function's arity.
#define NATIVE(name)                                                                                                   \
    Value native_##name([[maybe_unused]] Context *caller, [[maybe_unused]] Value self, [[maybe_unused]] int given,     \
                        Value *arguments, [[maybe_unused]] int magic)

NATIVE(numbers);
NATIVE(integers);
NATIVE(bools);
NATIVE(strings);
NATIVE(times);
NATIVE(objects);
NATIVE(set_nulls);
NATIVE(read_cbor);
NATIVE(read_cbor_column);
NATIVE(write_cbor);
NATIVE(builder);
NATIVE(truncate);
NATIVE(take);
NATIVE(map_each);
NATIVE(fold_each);

static inline bool is_set(const uint8_t *bits, uint32_t at) {
    return bits[at >> 3] >> (at & 7) & 1;
}

/// As `DIALECTS` in `native.ts`.
typedef enum { PLAIN, EXACT, STORED } Dialect;

enum { UNSIGNED = 0, NEGATIVE = 32, BYTES = 64, TEXT = 96, ARRAY = 128, MAP = 160, TAG = 192, SIMPLE = 224 };
enum { CBOR_FALSE = 0xf4, CBOR_TRUE, CBOR_NULL, CBOR_UNDEFINED, CBOR_FLOAT64 = 0xfb };
enum { BIGNUM_TAG = 2, DATE_TAG = 100, SET_TAG = 258, MAP_TAG = 259, TIMESTAMP_TAG = 1001 };
/// The keys in a timestamp's map.
enum { SECONDS_KEY = 1, MICROS_KEY = -6 };

/// Tells whether the value is one that this code knows. If not, a part of it may have been written.
bool push_cbor(Buffer *buffer, Value value, Dialect dialect, int depth);
