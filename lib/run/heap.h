// Places a run's variables as their sizes become known, each in the first gap that is large enough.
#pragma once

#include "base/arena.h"

#include <stdint.h>

struct cell {
    int64_t start, end;
    int until; // the last instruction that needs it
};

// In the order of their places. It has room for a cell for each variable, and one more.
typedef LIST(struct cell) heap;

// Returns the start. Cells that no instruction from `now` on needs are free.
int64_t heap_take(heap *cells, int64_t bytes, int until, int now);
// The end of the last that is still needed.
int64_t heap_end(const heap *cells, int now);
void heap_give_back(heap *cells, int64_t start);
