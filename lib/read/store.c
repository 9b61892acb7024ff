#include "read/store.h"

#include "base/util.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 64, SMALLEST_CHUNK = 128 << 10 };

// One mapping. The memfd grows by adding one, so that nothing handed out ever moves.
struct store_chunk {
    struct store_chunk *next;
    char *bytes;
    size_t offset, size, used;
};

static int growing_memfd(void)
{
    int fd = memfd_create("opfuse-constants", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static void *map_more(struct store *store, size_t size)
{
    int fd = store->size ? store->fd : growing_memfd();
    if (fd < 0)
        return NULL;
    void *bytes = MAP_FAILED;
    if (ftruncate(fd, (off_t)(store->size + size)) == 0)
        bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd,
                     (off_t)store->size);
    if (bytes == MAP_FAILED) {
        if (!store->size)
            close(fd);
        return NULL;
    }
    store->fd = fd;
    store->size += size;
    return bytes;
}

static struct store_chunk *add_chunk(struct store *store, size_t least)
{
    size_t size = (size_t)round_up(max64((int64_t)least, SMALLEST_CHUNK), sysconf(_SC_PAGESIZE));
    struct store_chunk *chunk = malloc(sizeof *chunk);
    char *bytes = chunk ? map_more(store, size) : NULL;
    if (!bytes) {
        free(chunk);
        return NULL;
    }
    *chunk = (struct store_chunk){store->chunks, bytes, store->size - size, size, 0};
    store->chunks = chunk;
    return chunk;
}

void *store_alloc(struct store *store, size_t size)
{
    if (size > SIZE_MAX / 4)
        return NULL;
    size = (size_t)round_up((int64_t)size, ALIGNMENT);
    struct store_chunk *chunk = store->chunks;
    if (!chunk || chunk->size - chunk->used < size)
        chunk = add_chunk(store, size);
    if (!chunk)
        return NULL;
    chunk->used += size;
    return chunk->bytes + chunk->used - size;
}

int64_t store_offset(const struct store *store, const void *bytes)
{
    for (const struct store_chunk *chunk = store->chunks; chunk; chunk = chunk->next) {
        size_t within = (uintptr_t)bytes - (uintptr_t)chunk->bytes;
        if (within < chunk->size)
            return (int64_t)(chunk->offset + within);
    }
    return -1;
}

void store_free(struct store *store)
{
    while (store->chunks) {
        struct store_chunk *chunk = store->chunks;
        store->chunks = chunk->next;
        munmap(chunk->bytes, chunk->size);
        free(chunk);
    }
    if (store->size)
        close(store->fd);
    *store = (struct store){0};
}
