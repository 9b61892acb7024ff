// The memfd in which a model's large constants travel. Readers decode straight into it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Smaller constants travel inside the document.
enum { STORE_THRESHOLD = 4096 };

// Zero-initialise before use. `fd` is open once `size` is not 0.
struct store {
    int fd;
    size_t size;
    struct store_chunk *chunks;
};

// Aligned for any type; NULL when memory or descriptors run out.
void *store_alloc(struct store *store, size_t size);
// Where the bytes lie in the memfd, or -1 if they are elsewhere.
int64_t store_offset(const struct store *store, const void *bytes);
void store_free(struct store *store);
