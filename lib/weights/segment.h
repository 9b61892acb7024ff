// The memfd in which a load's new weights will live, filled from its start by several threads.
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

struct segment {
    int fd;
    char *bytes;
    int64_t size;
    atomic_int_fast64_t used;
};

// What a weight takes of one.
int64_t segment_room_for(int64_t bytes);

// Of room for all that may come. Only what is taken costs memory.
bool segment_open(struct segment *segment, int64_t size, struct error *error);
// Returns the offset of so many zeroed bytes.
int64_t segment_take(struct segment *segment, int64_t bytes);
// Frees what was taken and turned out not to be needed.
void segment_give_back(const struct segment *segment, int64_t offset, int64_t bytes);
// Leaves only the descriptor.
void segment_finish(struct segment *segment);
