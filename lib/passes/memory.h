// Places temporaries in one arena, so that those which are live together do not overlap.
#pragma once

#include "base/arena.h"
#include "graph/sizes/size.h"

#include <stdint.h>

struct block {
    int64_t bytes;   // a multiple of the alignment that offsets should have
    int first, last; // the launches that it is live in
    int64_t offset;
    // The same at any size. Where that is open, the other two are typical.
    struct size open_bytes, open_offset;
};

struct arena_use {
    int64_t bytes;
    int64_t live_bytes; // the lower bound: the most that is live in one launch
};

// Sets each block's offset. The blocks come in the order of `first`.
struct arena_use place_blocks(struct block *const *blocks, int count, int launch_count);
// Keeps placed blocks in their order, but for small fixed ones, each right above those that are
// live with it, whatever their sizes are. Sets each `open_offset`, from `start` on, and returns the
// end.
struct size stack_blocks(struct block *const *blocks, int count, struct size start);
