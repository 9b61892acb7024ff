// A packed weight, and where it lies.
#pragma once

#include "base/arena.h"
#include "base/digest.h"

#include <stdint.h>

// Its key is a digest of the bytes that it was made from and of the way in which it was made, so
// weights with equal keys are interchangeable. It starts a page of a *segment*: a memfd, or a file
// of the cache.
struct packed_weight {
    struct digest key;
    int64_t bytes;
    int fd; // of the segment; -1 where this process does not have that
    int64_t offset;
};

typedef LIST(struct packed_weight) packed_weights;
