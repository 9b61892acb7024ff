// The packed weights that graphs and loads hold: each once, by its key.
#pragma once

#include "base/packed.h"
#include "daemon/front/descriptor.h"
#include "daemon/quota.h"
#include "daemon/registry.h"

#include <sys/stat.h>

// A memfd that a helper has filled, or a file of the cache.
struct segment {
    int64_t serial;
    struct descriptor *file;
    bool is_memory;
    struct stat status; // at first
    int weights;
};

struct stored_weight {
    struct digest key;
    struct segment *segment;
    int64_t offset, bytes;
    int holders;
    bool is_withdrawn;
    struct registry payers; // by the address of an account: how many of its graphs read it
};

// The weights that one graph or load holds, in order. Zero-initialise before use.
struct holding {
    struct stored_weight **weights;
    int count;
};

// NULL where there is none, or its file has been written since; it is then never found again.
struct stored_weight *store_find(const struct digest *key);
// Adds it to the holding. False where there is none.
bool store_hold(struct holding *holding, const struct digest *key);
// Holds the weights of a new segment, or those with the same keys that came sooner.
void store_add_segment(struct holding *holding, struct descriptor *file,
                       const struct packed_weight *weights, int count);
void store_hold_all(struct holding *holding, const struct holding *other);
void store_let_go(struct holding *holding);
// Counts each weight once. Reorders the holding.
int64_t store_bytes_in(struct holding *holding);

// An account, and each above it, pays once for a weight that any of its graphs reads. This takes
// `more_bytes` too, or else nothing.
bool store_charge(const struct holding *holding, struct account *account, int64_t more_bytes,
                  struct error *error);
void store_refund(const struct holding *holding, struct account *account, int64_t more_bytes);
// Of the weights that graphs read.
int64_t store_bytes(void);

// Whether a helper has found the cache's file of this stamp sound. With `is_sound`, one has now.
bool store_was_checked(const struct digest *stamp, bool is_sound);
