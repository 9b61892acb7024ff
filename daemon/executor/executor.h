// The executor: the one process that holds the device. Its main thread reads requests, checks and
// schedules runs, and drives the device; jobs on other threads do all that is slow. This is the
// state that its parts share.
#pragma once

#include "daemon/executor/jobs.h"
#include "daemon/executor/scheduler.h"
#include "daemon/executor/segments.h"
#include "daemon/registry.h"
#include "daemon/request.h"
#include "daemon/role.h"

struct executor {
    struct config config;
    struct device *device;
    struct ledger *ledger;
    struct jobs *jobs;
    struct account account;
    struct registry tenants, sessions; // by uid, and by the front's number for the connection
    struct registry graphs; // by their first plans' serials, for as long as they are held
    struct scheduler scheduler;
    struct slices *slices;
    int epoll;
    int64_t next_review_ns; // when a queued run may next expire or become ready; 0 for never
    int64_t next_shrink_ns; // when a workspace may next shrink; 0 for never
    int64_t runs_queued;
    int64_t answered_ns, poll_until_ns; // the last run, and for the next
    bool stopping;                      // new runs are refused
    bool draining;                      // the front waits to hear that the rest are done
    bool watched;                       // the front is looking out for a hang
    bool worked;                        // since its last ping

    // Reused, so that a run allocates nothing.
    struct from_front front;
    struct segment_files segments; // for the next install
    struct decoded decoded;
    struct message message;
    char packet[MAX_PACKET_BYTES];
};

// Of two times, where 0 is never.
static inline int64_t earlier(int64_t a_ns, int64_t b_ns)
{
    return !a_ns || (b_ns && b_ns < a_ns) ? b_ns : a_ns;
}

static inline void review_at(struct executor *executor, int64_t time_ns)
{
    executor->next_review_ns = earlier(executor->next_review_ns, time_ns);
}

// For when a run that waits may now have what it lacked.
static inline void review_soon(struct executor *executor)
{
    review_at(executor, 1);
}

// Sends the front a message that has only its op.
void executor_tell(struct executor *executor, const char *op);
// Comes before any use of the driver, which may hang.
void executor_begin_work(struct executor *executor);
void executor_add_job(struct executor *executor, struct job *job);
// Tells the front why, and exits so as to be replaced. `graph` is the serial number of the plan
// whose install met the failure, or 0.
_Noreturn void executor_give_up(struct executor *executor, const struct error *error,
                                int64_t graph);
