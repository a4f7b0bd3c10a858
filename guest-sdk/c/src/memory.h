// The arena, and growing buffers in it.
#ifndef COFFERDAM_MEMORY_H
#define COFFERDAM_MEMORY_H

#include <cofferdam.h>
#include <stdarg.h>
#include <string.h>

enum { CD_ALIGNMENT = 16 };

static inline size_t cd_aligned(size_t size) {
    return (size + CD_ALIGNMENT - 1) & ~(size_t)(CD_ALIGNMENT - 1);
}

/// As `cd_alloc`, without the zeroes.
void *cd_take(size_t size);
/// Frees the arena, at the end of a call.
void cd_free_arena(void);
/// Keeps all that is in the arena now for as long as the instance lives.
void cd_keep_arena(void);

cd_string cd_vformat(const char *format, va_list arguments);

typedef struct {
    uint8_t *data;
    size_t length, capacity;
    /// How many bits it holds, if it is a bitmap.
    size_t bits;
} cd_buffer;

void cd_reserve(cd_buffer *buffer, size_t more);

/// Adds `size` bytes for the caller to fill in.
static inline uint8_t *cd_extend(cd_buffer *buffer, size_t size) {
    if (!buffer->data || buffer->capacity - buffer->length < size) cd_reserve(buffer, size);
    buffer->length += size;
    return buffer->data + buffer->length - size;
}

static inline void cd_append(cd_buffer *buffer, const void *data, size_t size) {
    if (size > 0) memcpy(cd_extend(buffer, size), data, size);
}

static inline void cd_append_text(cd_buffer *buffer, const char *text) {
    cd_append(buffer, text, strlen(text));
}

static inline cd_string cd_buffer_text(const cd_buffer *buffer) {
    return (cd_string){buffer->data ? (const char *)buffer->data : "", buffer->length};
}

#endif
