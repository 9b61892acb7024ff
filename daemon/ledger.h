// Memory that the executor writes and the front reads. It outlives each executor, so it holds the
// counters, and tells the front what an executor was doing when it died.
#pragma once

#include "base/digest.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum priority { PRIORITY_LOW, PRIORITY_NORMAL, PRIORITY_HIGH, PRIORITY_COUNT };

// Ends with a NULL.
extern const char *const priority_names[PRIORITY_COUNT + 1];

enum { LATENCY_BUCKETS = 512, LEDGER_GRAPHS = 65536, LEDGER_JOBS = 48, LEDGER_SLICES = 8 };

typedef _Atomic int64_t counter;

// Older samples fade, so that after months the percentiles still describe the present.
struct latencies {
    counter count, weight;
    counter buckets[LATENCY_BUCKETS];
};

// Read only once the executor is dead.
struct suspect {
    int64_t connection, uid;
    struct digest hash;
    bool came_by_channel;
};

// A run on one of the device's streams.
struct slice_record {
    counter is_running;
    struct suspect suspect;
};

// A call of the driver on a thread of its own.
struct job_record {
    counter progress; // changes while it gets anywhere; 0 for no job
    counter graph;    // the serial number of the plan that it installs, or 0
};

struct ledger {
    counter runs, runs_failed, runs_busy, runs_late, runs_overlapped, device_ns;
    counter queued_runs, channels;
    counter last_busy_ns; // when a run last had the device
    struct latencies latencies[PRIORITY_COUNT];
    struct slice_record slices[LEDGER_SLICES];
    struct job_record jobs[LEDGER_JOBS];
    // Each post gets a pulse, unless the executor is paused.
    sem_t pulse_wanted;
    counter pulses;
    struct graph_counters {
        counter runs, device_ns;
    } graphs[LEDGER_GRAPHS];
};

// For the one thread that writes a counter.
static inline void counter_add(counter *value, int64_t amount)
{
    int64_t sum = atomic_load_explicit(value, memory_order_relaxed) + amount;
    atomic_store_explicit(value, sum, memory_order_relaxed);
}

void latencies_record(struct latencies *latencies, int64_t microseconds);
// In microseconds, too high by at most a sixteenth; 0 with no samples.
int64_t latencies_percentile(const struct latencies *latencies, int percent);
