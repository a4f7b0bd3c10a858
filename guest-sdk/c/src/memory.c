#include "memory.h"

#include <stdio.h>

enum { BLOCK_SIZE = 64 * 1024, LARGE = BLOCK_SIZE / 4 };

typedef struct block {
    struct block *older;
    _Alignas(CD_ALIGNMENT) uint8_t data[];
} block;

static block *blocks;
/// Keeps the blocks that outlive their call reachable, so that a leak checker stays quiet.
static block *kept;
static uint8_t *spare;
static size_t spare_size;

static uint8_t *new_block(size_t size) {
    block *added = size < SIZE_MAX - sizeof(block) ? malloc(sizeof(block) + size) : NULL;
    if (!added) cd_panic_(NULL, 0, "panic", "cannot allocate %zu bytes", size);
    added->older = blocks;
    blocks = added;
    return added->data;
}

void *cd_take(size_t size) {
    if (size > LARGE) return new_block(size);
    size = cd_aligned(size);
    if (!spare || size > spare_size) {
        spare = new_block(BLOCK_SIZE);
        spare_size = BLOCK_SIZE;
    }
    spare += size;
    spare_size -= size;
    return spare - size;
}

static size_t product(size_t count, size_t size) {
    uint64_t total = (uint64_t)count * size;
    return total > SIZE_MAX ? SIZE_MAX : (size_t)total;
}

void *cd_alloc(size_t count, size_t size) {
    size_t total = product(count, size);
    return memset(cd_take(total), 0, total);
}

void cd_free_arena(void) {
    while (blocks) {
        block *freed = blocks;
        blocks = freed->older;
        free(freed);
    }
    spare = NULL;
}

void cd_keep_arena(void) {
    while (blocks) {
        block *moved = blocks;
        blocks = moved->older;
        moved->older = kept;
        kept = moved;
    }
    spare = NULL;
}

void *cd_grow_(const void *items, size_t length, size_t *capacity, size_t size) {
    *capacity = length < 4 ? 8 : 2 * length;
    void *grown = cd_take(product(*capacity, size));
    return length > 0 ? memcpy(grown, items, length * size) : grown;
}

void cd_reserve(cd_buffer *buffer, size_t more) {
    size_t needed = more > SIZE_MAX - buffer->length ? SIZE_MAX : buffer->length + more;
    size_t doubled = buffer->capacity < 32 ? 64 : 2 * buffer->capacity;
    buffer->capacity = needed > doubled ? needed : doubled;
    uint8_t *grown = cd_take(buffer->capacity);
    buffer->data = buffer->length > 0 ? memcpy(grown, buffer->data, buffer->length) : grown;
}

cd_string cd_vformat(const char *format, va_list arguments) {
    char first_try[128];
    va_list again;
    va_copy(again, arguments);
    int written = vsnprintf(first_try, sizeof first_try, format, arguments);
    size_t length = written < 0 ? 0 : (size_t)written;
    char *text = cd_take(length + 1);
    if (length < sizeof first_try) {
        memcpy(text, first_try, length);
    } else {
        vsnprintf(text, length + 1, format, again);
    }
    va_end(again);
    text[length] = '\0';
    return (cd_string){text, length};
}

cd_string cd_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cd_string text = cd_vformat(format, arguments);
    va_end(arguments);
    return text;
}
