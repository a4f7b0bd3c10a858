#include "buffer.h"

void grow(Buffer *buffer, uint32_t more) {
    uint64_t needed = (uint64_t)buffer->length + more;
    if (needed > INT32_MAX) __builtin_trap();
    buffer->capacity = needed + buffer->length / 2 + 64;
    buffer->bytes = allocated(js_realloc(context, buffer->bytes, buffer->capacity));
}

void discard(Buffer *buffer) {
    js_free_rt(context->runtime, buffer->bytes);
    *buffer = (Buffer){0};
}

Value take_bytes(Buffer *buffer) {
    Value bytes = new_bytes(buffer->length);
    copy(object_of(bytes)->array.elements, buffer->bytes, buffer->length);
    discard(buffer);
    return bytes;
}

/// Gives the code point at `*at`, and moves past it.
static inline uint32_t next_point(const String *string, const void *characters, uint32_t *at) {
    if (!string->is_wide) return ((const uint8_t *)characters)[(*at)++];
    const uint16_t *units = characters;
    uint32_t unit = units[(*at)++];
    if (unit < 0xd800 || unit > 0xdfff) return unit;
    if (unit >= 0xdc00 || *at == string->length || (units[*at] & 0xfc00) != 0xdc00) return 0xfffd;
    return 0x10000 + ((unit & 0x3ff) << 10 | (units[(*at)++] & 0x3ff));
}

uint32_t utf8_length(const String *string) {
    const void *characters = characters_of(string);
    if (!string->is_wide && is_ascii(characters, string->length)) return string->length;
    uint32_t length = 0;
    for (uint32_t at = 0; at < string->length;) {
        uint32_t point = next_point(string, characters, &at);
        length += 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    }
    return length;
}

void push_utf8(Buffer *buffer, const String *string, uint32_t length) {
    const void *characters = characters_of(string);
    uint8_t *out = extend(buffer, length);
    if (!string->is_wide && length == string->length) return copy(out, characters, length);
    for (uint32_t at = 0; at < string->length;) {
        uint32_t point = next_point(string, characters, &at);
        int tails = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        *out++ = tails ? (0xff80 >> tails) | point >> 6 * tails : point;
        while (tails-- > 0) *out++ = 0x80 | (point >> 6 * tails & 0x3f);
    }
}

void push_binary(Buffer *buffer, const String *string) {
    const void *characters = characters_of(string);
    uint8_t *out = extend(buffer, string->length);
    if (!string->is_wide) return copy(out, characters, string->length);
    for (uint32_t at = 0; at < string->length; at++) out[at] = ((const uint16_t *)characters)[at];
}
