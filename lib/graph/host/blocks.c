#include "graph/host/blocks.h"

#include "base/arena.h"
#include "base/pages.h"
#include "base/util.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MOST_SPARES = 16 };

// The sanitizer sees only what malloc gives.
#ifdef __SANITIZE_ADDRESS__
static const size_t large_bytes = SIZE_MAX;
#else
static const size_t large_bytes = 256 << 10;
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct spare {
    void *bytes;
    size_t size;
} spares[MOST_SPARES];
static int spare_count;

static size_t mapped_size(size_t size)
{
    return (size_t)whole_pages((int64_t)size);
}

// The smallest that will do, cut to size; or NULL.
static void *take_spare(size_t size)
{
    struct spare *best = NULL, taken = {0};
    pthread_mutex_lock(&lock);
    for (struct spare *spare = spares; spare < spares + spare_count; spare++)
        if (spare->size >= size && (!best || spare->size < best->size))
            best = spare;
    if (best) {
        taken = *best;
        *best = spares[--spare_count];
    }
    pthread_mutex_unlock(&lock);
    if (taken.size > size)
        munmap((char *)taken.bytes + size, taken.size - size);
    return taken.bytes;
}

// Spares go before more is taken, so they never add to the most that is held.
void *block_new(size_t size)
{
    void *bytes = size < large_bytes ? malloc(size + 1) : take_spare(mapped_size(size));
    if (!bytes && size >= large_bytes) {
        blocks_trim();
        if ((bytes = pages_map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1)))
            madvise(bytes, size, MADV_HUGEPAGE);
    }
    if (!bytes)
        out_of_memory();
    return bytes;
}

void block_free(void *bytes, size_t size)
{
    if (!bytes || size < large_bytes) {
        free(bytes);
        return;
    }
    pthread_mutex_lock(&lock);
    bool has_room = spare_count < MOST_SPARES;
    if (has_room)
        spares[spare_count++] = (struct spare){bytes, mapped_size(size)};
    pthread_mutex_unlock(&lock);
    if (!has_room)
        munmap(bytes, size);
}

void blocks_trim(void)
{
    pthread_mutex_lock(&lock);
    for (; spare_count > 0; spare_count--)
        munmap(spares[spare_count - 1].bytes, spares[spare_count - 1].size);
    pthread_mutex_unlock(&lock);
}
