// Threads that share the work-groups of a launch on a CPU. Private to this folder.
//
// A driver's own pool sleeps between launches, and waking it can take as long as a small layer.
// These wait awake. Each keeps to the same part of every grid, so that it finds the last layer's
// results in its own cache, and then takes what the slower have left.
#pragma once

#include <stdint.h>

enum { MAX_POOL_THREADS = 8 };

// Runs some groups to their end, as member 0, the caller of thread_pool_run, or as another.
// Returns 0 or a failure's status.
typedef int thread_pool_work(void *context, int member, int64_t first, int64_t count);

// Of `size` members with the caller. Where threads cannot be had, it makes do with fewer.
struct thread_pool *thread_pool_start(int size);
// Accepts NULL.
void thread_pool_stop(struct thread_pool *pool);

// Until one piece of a launch has finished, all are of one size, and none that follows is larger:
// PoCL loads a kernel anew for a wider grid, and aborts if it does so while the kernel runs.
// `group_ns` is what one group took last time, or 0, and is brought up to date.
int thread_pool_run(struct thread_pool *pool, thread_pool_work *work, void *context, int64_t first,
                    int64_t count, double *group_ns);
