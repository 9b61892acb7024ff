// The descriptors of the segments that hold a graph's weights, which come ahead of its install.
#pragma once

#include "daemon/registry.h"
#include "device/weights.h"
#include "proto/frame.h"

// Zero-initialise before use.
struct segment_files {
    struct registry by_serial;
};

// Takes the descriptor, if one came.
void segment_files_add(struct segment_files *files, int64_t serial, struct passed_fds *passed);
// The places that an order lists, to be freed. NULL if a descriptor is missing.
struct weight_place *segment_files_place(const struct segment_files *files,
                                         const msgpack_object *list);
// Safe from any thread.
void segment_files_close(struct segment_files *files);
