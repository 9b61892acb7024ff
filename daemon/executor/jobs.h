// The executor's calls of the driver that are too slow to make between two runs.
//
// Each job runs on a thread of the pool, and shows its progress in the ledger, where the front
// looks out for a hang. A lane's jobs go one at a time, but none waits long for the one before.
#pragma once

#include "daemon/ledger.h"
#include "daemon/pool.h"

enum job_lane {
    JOB_LANE_LOAD,  // installs and releases, in order, so that memory is free before it is wanted
    JOB_LANE_WRAP,  // what a queued run's tensors need
    JOB_LANE_FENCE, // waits for dma-bufs, which a driver that hangs must not hold up
    JOB_LANES,
};

// The first member of a larger struct.
struct job {
    struct task task;
    void (*work)(struct job *job);   // on another thread
    void (*finish)(struct job *job); // afterwards, on the main thread
    enum job_lane lane;
    int64_t uid;
    int64_t graph;      // the serial number of the plan that it installs, or 0
    bool is_background; // nobody waits for it; the owner may change this at any time
    // It was one of several at work when an executor died. To tell which is at fault, such jobs let
    // the others go first, and never run together.
    bool is_suspect;

    // Set by jobs.c.
    struct jobs *jobs;
    struct job_record *record; // `work` may add to its progress
    int64_t added_ns, started_ns;
    bool is_last;
    TAILQ_ENTRY(job) entry;
};

// How long suspects wait for each other.
enum { APART_NS = 1000000000 };

// NULL where no descriptor is to be had.
struct jobs *jobs_open(struct job_record records[LEDGER_JOBS]);
// Finishes every job first.
void jobs_close(struct jobs *jobs);
void jobs_add(struct jobs *jobs, struct job *job);
// Takes it back, unless it has started.
bool job_withdraw(struct job *job);
// Starts those that are due. Returns when to call it again if nothing else happens, or 0.
int64_t jobs_dispatch(struct jobs *jobs);
// Starts no job before then.
void jobs_hold_until(struct jobs *jobs, int64_t time_ns);
// Readable when jobs_collect has jobs to finish.
int jobs_descriptor(const struct jobs *jobs);
void jobs_collect(struct jobs *jobs);
bool jobs_are_at_work(const struct jobs *jobs);
// None is at work, and none waits.
bool jobs_are_done(const struct jobs *jobs);
