#include "base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Under AddressSanitizer each allocation is its own block, so that overruns are seen.
#ifdef __SANITIZE_ADDRESS__
enum { FIRST_BYTES = 0, BLOCK_BYTES = 0 };
#else
enum { FIRST_BYTES = 2048, BLOCK_BYTES = 64 * 1024 };
#endif

struct arena_block {
    struct arena_block *next;
    size_t used, size;
    alignas(max_align_t) unsigned char bytes[];
};

void out_of_memory(void)
{
    _exit(EXIT_OUT_OF_MEMORY);
}

// Blocks start small, since each is cleared and most scratch arenas hold little.
static struct arena_block *add_block(struct arena *arena, size_t needed)
{
    bool alone = needed > BLOCK_BYTES / 4;
    size_t next = FIRST_BYTES + needed + arena->total_bytes;
    size_t size = alone ? needed : next < BLOCK_BYTES ? next : BLOCK_BYTES;
    struct arena_block *block = calloc(1, sizeof *block + size);
    if (!block)
        out_of_memory();
    block->size = size;
    arena->total_bytes += size;
    // A block that is full at once goes second, which keeps the open one in use.
    struct arena_block **link = alone && arena->blocks ? &arena->blocks->next : &arena->blocks;
    block->next = *link;
    *link = block;
    return block;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        out_of_memory();
    bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    struct arena_block *block = arena->blocks;
    if (!block || block->size - block->used < bytes)
        block = add_block(arena, bytes);
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *bytes, size_t length)
{
    char *copy = arena_alloc(arena, length + 1, 1);
    return length ? memcpy(copy, bytes, length) : copy;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list args)
{
    char *printed;
    int length = vasprintf(&printed, format, args);
    if (length < 0)
        out_of_memory();
    char *copy = arena_string(arena, printed, (size_t)length);
    free(printed);
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *printed = arena_vprintf(arena, format, args);
    va_end(args);
    return printed;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    arena->total_bytes = 0;
}

void *list_grow(struct arena *arena, void *items, int count, int *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    if (count > INT32_MAX / 2)
        out_of_memory();
    *capacity = count ? count * 2 : 4;
    void *grown = arena_alloc(arena, (size_t)*capacity, size);
    return count ? memcpy(grown, items, (size_t)count * size) : grown;
}
