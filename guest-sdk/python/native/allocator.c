// An allocator for small objects.
//
// CPython for WASI is built without its own, so every object would go through `malloc`. Here a *pool* is one aligned
// piece from `malloc`, cut into blocks of one size. An empty pool goes back, so that its memory can serve any other
// size under the function's `memory` limit. In front of the pools, each size has a short list of *spares*: blocks that
// were freed a moment ago, and so are in the cache.
//
// Blocks from before the allocator was installed stay with `malloc`.

#include "native.h"

#ifdef __wasm32__

enum {
    POOL_BYTES = 1 << 14,
    // `malloc` keeps its header in front of a piece. With room for that, one pool can lie right behind another.
    USABLE_BYTES = POOL_BYTES - 8,
    ALIGNMENT = 8,
    LARGEST_BLOCK = 512,
    SIZE_CLASSES = LARGEST_BLOCK / ALIGNMENT + 1,
    MOST_SPARES = 64,
    LARGE_BYTES = 1 << 18,
};

typedef struct Block {
    struct Block *next;
} Block;

typedef struct Pool {
    _Alignas(ALIGNMENT) Block *free;
    size_t block_bytes;
    size_t blocks_used;
    struct Pool *previous;
    struct Pool *next;
} Pool;

// A size class is a block's size in units of ALIGNMENT. For each, the pools that have a free block, the blocks that
// were last taken from one, and the spares.
static Pool *open_pools[SIZE_CLASSES];
static Block *supplies[SIZE_CLASSES];
static struct {
    Block *first;
    size_t count;
} spares[SIZE_CLASSES];

// For each piece of the address space, the size class of its pool, or 0 if it is none.
static uint8_t size_classes[(1ULL << 32) / POOL_BYTES];
#define SIZE_CLASS_AT(address) size_classes[(uintptr_t)(address) / POOL_BYTES]

static inline size_t capacity_of(Pool *pool) {
    return (USABLE_BYTES - sizeof *pool) / pool->block_bytes;
}

static inline void link_pool(Pool *pool) {
    Pool **first = &open_pools[pool->block_bytes / ALIGNMENT];
    pool->previous = NULL;
    pool->next = *first;
    if (*first) (*first)->previous = pool;
    *first = pool;
}

static inline void unlink_pool(Pool *pool) {
    *(pool->previous ? &pool->previous->next : &open_pools[pool->block_bytes / ALIGNMENT]) = pool->next;
    if (pool->next) pool->next->previous = pool->previous;
}

static Pool *new_pool(size_t block_bytes) {
    Pool *pool;
    if (posix_memalign((void **)&pool, POOL_BYTES, USABLE_BYTES)) return NULL;
    *pool = (Pool){.block_bytes = block_bytes};
    for (size_t count = capacity_of(pool); count > 0; count--) {
        Block *block = (Block *)((char *)(pool + 1) + (count - 1) * block_bytes);
        block->next = pool->free;
        pool->free = block;
    }
    SIZE_CLASS_AT(pool) = block_bytes / ALIGNMENT;
    link_pool(pool);
    return pool;
}

// Takes all the free blocks of a pool.
__attribute__((noinline)) static Block *take_from_pool(size_t size_class) {
    Pool *pool = open_pools[size_class];
    if (!pool && !(pool = new_pool(size_class * ALIGNMENT))) return NULL;
    Block *taken = pool->free;
    pool->free = NULL;
    pool->blocks_used = capacity_of(pool);
    unlink_pool(pool);
    return taken;
}

// Gives back at most `count` blocks of a list, and returns the rest of it.
__attribute__((noinline)) static Block *return_to_pools(Block *block, size_t count) {
    for (; block && count > 0; count--) {
        Block *next = block->next;
        Pool *pool = (Pool *)((uintptr_t)block / POOL_BYTES * POOL_BYTES);
        if (!pool->free) link_pool(pool);
        block->next = pool->free;
        pool->free = block;
        if (--pool->blocks_used == 0) {
            unlink_pool(pool);
            SIZE_CLASS_AT(pool) = 0;
            free(pool);
        }
        block = next;
    }
    return block;
}

// The spares may hold pools all over a heap that is otherwise free, and so leave no room for a large piece.
__attribute__((noinline)) static size_t with_room_for(size_t bytes) {
    for (size_t size_class = 1; bytes >= LARGE_BYTES && size_class < SIZE_CLASSES; size_class++) {
        supplies[size_class] = return_to_pools(supplies[size_class], SIZE_MAX);
        spares[size_class].first = return_to_pools(spares[size_class].first, SIZE_MAX);
        spares[size_class].count = 0;
    }
    return bytes ? bytes : 1;
}

static inline void *allocate(void *Py_UNUSED(context), size_t bytes) {
    if (bytes - 1 >= LARGEST_BLOCK) return malloc(with_room_for(bytes));
    size_t size_class = (bytes + ALIGNMENT - 1) / ALIGNMENT;
    Block *block = spares[size_class].first;
    if (block) {
        spares[size_class].first = block->next;
        spares[size_class].count--;
    } else if ((block = supplies[size_class]) || (block = take_from_pool(size_class))) {
        supplies[size_class] = block->next;
    }
    return block;
}

static inline void release(void *Py_UNUSED(context), void *memory) {
    size_t size_class = SIZE_CLASS_AT(memory);
    if (size_class) {
        Block *block = memory;
        block->next = spares[size_class].first;
        spares[size_class].first = block;
        if (++spares[size_class].count > MOST_SPARES) {
            spares[size_class].first = return_to_pools(block, MOST_SPARES / 2);
            spares[size_class].count -= MOST_SPARES / 2;
        }
    } else if (memory) {
        free(memory);
    }
}

void *allocate_object(size_t bytes) {
    return allocate(NULL, bytes);
}

// CPython has checked that the product does not overflow.
static void *allocate_zeroed(void *context, size_t count, size_t size) {
    if (count * size > LARGEST_BLOCK) return calloc(with_room_for(count * size), 1);
    void *memory = allocate(context, count * size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

static void *reallocate(void *context, void *memory, size_t bytes) {
    if (!memory) return allocate(context, bytes);
    size_t block_bytes = SIZE_CLASS_AT(memory) * ALIGNMENT;
    if (!block_bytes) return realloc(memory, with_room_for(bytes));
    if (bytes <= block_bytes && bytes >= block_bytes / 2) return memory;
    void *moved = allocate(context, bytes);
    if (moved) {
        copy_bytes(moved, memory, Py_MIN(bytes, block_bytes));
        release(context, memory);
    }
    return moved;
}

static PyObject *install_allocator(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    PyMemAllocatorEx allocator = {NULL, allocate, allocate_zeroed, reallocate, release};
    PyMem_SetAllocator(PYMEM_DOMAIN_MEM, &allocator);
    PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &allocator);
    Py_RETURN_NONE;
}

PyMethodDef allocator_functions[] = {{"install_allocator", install_allocator, METH_NOARGS, NULL}, {0}};

#else

void *allocate_object(size_t bytes) {
    return PyObject_Malloc(bytes);
}

PyMethodDef allocator_functions[] = {{0}};

#endif
