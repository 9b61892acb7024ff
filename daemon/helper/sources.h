// The client's files and buffers that a load reads. Each is fetched from the front when first
// named.
#pragma once

#include "base/arena.h"
#include "base/source.h"
#include "daemon/registry.h"
#include "daemon/role.h"

// Zero-initialise, but for the first two.
struct sources {
    struct arena *arena;
    struct from_front *front;
    struct registry buffers; // by handle
    LIST(struct source *) files;
};

// The handle of the file that came with the request.
enum { OWN_FILE = 0 };

// These give NULL, with the error set. The name must last.
const struct source *sources_buffer(struct sources *sources, int64_t handle, struct error *error);
const struct source *sources_file(struct sources *sources, int64_t handle, const char *name,
                                  struct error *error);

// Fails if any of the files has been written since it was fetched.
bool sources_are_unchanged(const struct sources *sources, struct error *error);
// Stands for the contents of the files. False where only reading can tell them.
bool sources_stamp(const struct sources *sources, struct digest *stamp);
