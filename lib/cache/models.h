// The plans and packed weights of precompiled models, which lie beside the cache's file. Nothing
// here fails a load: trouble is a warning and a miss.
#pragma once

#include "base/binary.h"
#include "base/packed.h"
#include "cache/cache.h"

struct model_options {
    const char *folder; // the cache's; may be NULL
    int64_t max_bytes;  // 0 for no limit
    // May be NULL. Whether the file with this stamp has been checked since the daemon started. With
    // `is_sound`, notes that it has.
    bool (*was_checked)(void *context, const struct digest *stamp, bool is_sound);
    void *context;
};

// All that it returns lives in the arena, and its descriptors as long as the process.
struct kept_models *models_open(struct arena *arena, const struct model_options *options);

// Sets the place of a weight that a sound file holds.
bool models_find_weight(struct kept_models *models, struct packed_weight *weight);
// The next executable that was kept for a request. `place` starts at 0.
bool models_next_executable(struct kept_models *models, const struct digest *request, int *place,
                            struct binary *executable);

struct kept_model {
    struct digest plan;     // its key in the cache
    struct digest contents; // of its weights' keys
    struct digest origin;   // of its file's path; empty where it has none
    struct digest request;  // by which a load can find it with no planning; may be empty
    const char *label;
    packed_weights *weights; // each with its place
    struct binary executable;
};

// Whether it was precompiled, and its plan is still pinned.
bool models_are_meant_for(struct kept_models *models, struct cache *cache,
                          const struct kept_model *model);
// Writes what is missing of it, and moves the places of its weights to the files. With `is_new`, it
// takes the place of an older version and, where room is short, of the oldest models.
bool models_keep(struct kept_models *models, struct cache *cache, const struct kept_model *model,
                 bool is_new);
