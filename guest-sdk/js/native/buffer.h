// A growing array of bytes, and how text is written to one.

#pragma once

#include "values.h"

typedef struct {
    uint8_t *bytes;
    uint32_t length;
    uint32_t capacity;
} Buffer;

void grow(Buffer *buffer, uint32_t more);
void discard(Buffer *buffer);
/// Gives a `Uint8Array` of the bytes, and leaves the buffer empty.
Value take_bytes(Buffer *buffer);

/// Adds `count` bytes, which the caller must fill.
static inline uint8_t *extend(Buffer *buffer, uint32_t count) {
    if (buffer->capacity - buffer->length < count) grow(buffer, count);
    buffer->length += count;
    return buffer->bytes + buffer->length - count;
}

#define PUSH(buffer, Type, value)                                                                                      \
    do {                                                                                                               \
        Type pushed = (value);                                                                                         \
        __builtin_memcpy(extend(buffer, sizeof(Type)), &pushed, sizeof(Type));                                         \
    } while (0)

/// A long string may be a tree of pieces. This gives a reference to it in one piece.
static inline Value flatten(Value string) {
    return tag_of(string) == TAG_STRING ? retain(string) : made(JS_ToStringInternal(context, string, 0));
}

/// Tells whether the string is ASCII. If so, adds `gap` bytes for the caller to fill, and then the string.
static inline bool push_ascii(Buffer *buffer, const String *string, uint32_t gap) {
    if (string->is_wide) return false;
    const uint8_t *characters = characters_of(string);
    uint32_t length = string->length;
    uint8_t *out = extend(buffer, gap + length + sizeof(Word)) + gap;
    uint64_t seen = 0;
    // Reading past the string's end is harmless, since the engine's allocator keeps room behind its last block.
    for (uint32_t at = 0; at < length; at += sizeof(Word)) {
        uint64_t word = *(const Word *)(characters + at);
        *(Word *)(out + at) = word;
        seen |= length - at < sizeof(Word) ? word << 8 * (sizeof(Word) - (length - at)) : word;
    }
    bool is_ascii = (seen & HIGH_BITS) == 0;
    buffer->length -= sizeof(Word) + (is_ascii ? 0 : gap + length);
    return is_ascii;
}

uint32_t utf8_length(const String *string);
/// `length` is the string's `utf8_length`. Half a surrogate pair becomes U+FFFD.
void push_utf8(Buffer *buffer, const String *string, uint32_t length);
/// For a string that has one character for each byte.
void push_binary(Buffer *buffer, const String *string);
