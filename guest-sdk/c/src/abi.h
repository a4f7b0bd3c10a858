// The WIT's interfaces in C. `wasm.c` joins them to the canonical ABI, and a native test stands in for the host.
#ifndef COFFERDAM_ABI_H
#define COFFERDAM_ABI_H

#include "memory.h"

/// On wasm32 this and `cd_parts` have the canonical ABI's layout.
typedef struct {
    cd_string label;
    uint32_t rows;
    const cd_bytes *buffers;
    size_t buffer_count;
} cd_part;

typedef struct {
    cd_part *items;
    size_t length, capacity;
} cd_parts;

/// What these two return lasts until `cd_free_arena`.
cd_string cd_describe(void);
cd_parts cd_call(cd_string operation, cd_parts request);

void cd_host_log(cd_level level, cd_string text);
_Noreturn void cd_host_panic(cd_string failure);
void cd_host_count(cd_string name, int64_t amount);
int64_t cd_host_now(void);
/// At most 65,536 bytes.
void cd_host_random(void *buffer, size_t length);
bool cd_host_file_size(cd_string name, uint64_t *size);
/// Reads up to `*length` bytes and says how many. Returns null, or an error's text.
const char *cd_host_read_file(cd_string name, uint64_t offset, void *buffer, size_t *length);

#endif
