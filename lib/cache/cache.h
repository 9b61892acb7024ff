// The cache as a load uses it. Nothing here fails: trouble is a warning and a miss, and a damaged
// file is repaired.
#pragma once

#include "base/binary.h"

#include <stdint.h>

enum { REPAIR_REPORT_BYTES = 768 };

struct cache_options {
    const char *folder; // made if missing; may be NULL
    const char *seed;   // a second file, only read; may be NULL
    int64_t max_bytes;  // 0 for no limit
};

// The cache and all that it returns live in the arena.
struct cache *cache_open(struct arena *arena, const struct cache_options *options);
void cache_close(struct cache *cache);

// A checked binary that holds the kernel, or NULL. Equal binaries are one object.
const struct binary *cache_find_kernel(struct cache *cache, const struct digest *key);

struct cached_kernel {
    struct digest key;
    const struct binary *binary;
};

struct cached_plan {
    struct digest key, hash, hardware;
    const char *device, *driver, *label;
    int kernels, launches;
    // The example that it was made for, if any. Then a line for each problem: its key, a tab, its
    // schedule.
    const char *schedules;
    LIST(struct cached_kernel) code;
    bool pin;
};

// The schedules with which a plan was stored, or NULL if there is none.
const char *cache_find_plan(struct cache *cache, const struct digest *key);

struct cached_example {
    const char *text; // empty for the plan that needs none
    bool is_pinned;
};

typedef LIST(struct cached_example) cached_examples;

// Those of a graph's plans for this hardware, each once.
cached_examples cache_list_examples(struct cache *cache, const struct digest *hash,
                                    const struct digest *hardware);
// Replaces any plan of the same key, then evicts others down to the size limit.
void cache_store_plan(struct cache *cache, const struct cached_plan *plan);
// Keeps the binaries so far of a plan that is being built, as an incomplete plan of their own. It
// is evicted like any other, is never pinned, and goes when the plan is stored.
void cache_store_progress(struct cache *cache, const struct cached_plan *plan);
bool cache_has_progress(struct cache *cache, const struct digest *key);
// For a plan that was found as it is: notes the use, and the pin.
void cache_use_plan(struct cache *cache, const struct cached_plan *plan);

// Notes the use of a plan whose binaries are not needed. False if the cache lacks any of it,
// and could store that.
bool cache_touch_plan(struct cache *cache, const struct digest *key);

// A pin is a number: 0 for none, and otherwise 1, or what pin_for makes of a model's contents.
int64_t pin_for(const struct digest *contents);
int64_t cache_find_pin(struct cache *cache, const struct digest *key);
// Changes only a pin that is there.
void cache_set_pin(struct cache *cache, const struct digest *key, int64_t pin);

typedef LIST(struct digest) key_list;

// The keys of the pinned plans. False where that cannot be told.
bool cache_list_pins(struct cache *cache, key_list *pinned);

// The schedule that tuning chose, or NULL.
const char *cache_find_tuned(struct cache *cache, const struct digest *hardware,
                             const char *problem);

// One schedule that the tuner has tried.
struct trial_record {
    const char *problem, *schedule;
    // "timed" by itself; then "won" or "lost" in a graph. Or "refused", "crashed" or "wrong".
    const char *outcome;
    int64_t alone_ns, default_ns; // by itself, and the default schedule in the same race
    int64_t graph_ns, rival_ns;   // in a graph, and the schedule that it challenged there
};

typedef LIST(struct trial_record) trial_records;

trial_records cache_find_trials(struct cache *cache, const struct digest *hardware,
                                const char *problem);
// One that has won becomes its problem's schedule. False if they could not be kept.
bool cache_store_trials(struct cache *cache, const struct digest *hardware,
                        const trial_records *trials);
