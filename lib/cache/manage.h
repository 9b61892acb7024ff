// The cache as its operator sees it. All of these are safe beside a live daemon. Root acts on a
// cache as the owner of its folder. A cache that does not exist is empty, and only import makes
// one.
#pragma once

#include "cache/cache.h"

struct cache_summary {
    int64_t bytes, plans, pinned, binaries, tuned, trials;
    int64_t incomplete;  // plans that a load has yet to finish, which `plans` leaves out
    int64_t model_bytes; // of precompiled plans and weights, which `bytes` leaves out
    char repair[REPAIR_REPORT_BYTES]; // what the command's repair of the cache cost, or "" for none
};

struct listed_plan {
    const char *hash, *label, *device, *driver;
    int64_t kernels, launches, bytes; // binaries that plans share count for each
    int64_t used_at;                  // seconds since 1970
    bool is_pinned, is_complete;
};

struct cache_listing {
    struct cache_summary summary;
    LIST(struct listed_plan) plans; // the most recently used first
    trial_records trials;           // by problem, the fastest first; only if asked for
};

bool cache_list(struct arena *arena, const char *folder, bool with_trials,
                struct cache_listing *listing, struct error *error);

// The rest tell what the cache, or for an export or import the other file, holds when they finish.

// Checks every page and every checksum, and changes nothing.
bool cache_verify(const char *folder, struct cache_summary *summary, struct error *error);
// Repairs damage. Removes plans that a newer driver's have replaced, and then the least recently
// used unpinned plans until the file fits in `max_bytes` (0: no limit). Precompiled models go
// likewise, the oldest first.
bool cache_prune(const char *folder, int64_t max_bytes, int64_t max_model_bytes,
                 struct cache_summary *summary, struct error *error);
// Removes the plans whose hash begins with `hash`, pinned or not, or with NULL, all.
bool cache_clear(const char *folder, const char *hash, bool with_tuning,
                 struct cache_summary *summary, struct error *error);

// The file is a cache itself, and so serves as a seed too. It appears whole or not at all.
bool cache_export(const char *folder, const char *path, struct cache_summary *summary,
                  struct error *error);
// Adds all of the file or, if any of it is damaged, none. Binaries are code: owner only.
bool cache_import(const char *folder, const char *path, int64_t max_bytes,
                  struct cache_summary *summary, struct error *error);
