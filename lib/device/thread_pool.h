// Threads that share the work-groups of a launch on a CPU. Private to this folder.
//
// A driver's own pool sleeps between launches, and waking it can take as long as a small layer.
// These wait awake. Each keeps to the same part of every grid, so that it finds the last layer's
// results in its own cache, and then takes what the slower have left.
#pragma once

#include <stdint.h>

enum { MAX_POOL_THREADS = 64 };

typedef void thread_pool_work(void *context, int64_t first, int64_t count);

// Of `size` members with the caller. Where threads cannot be had, it makes do with fewer.
struct thread_pool *thread_pool_start(int size);
// Accepts NULL.
void thread_pool_stop(struct thread_pool *pool);

// Returns once `work` has had each group once. Their numbers must fit 32 bits. `group_ns` is what
// one group took last time, or 0, and is brought up to date.
void thread_pool_run(struct thread_pool *pool, thread_pool_work *work, void *context, int64_t first,
                     int64_t count, double *group_ns);
