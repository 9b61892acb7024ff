// Clients' connections, and their users.
#pragma once

#include "daemon/executor/executor.h"

// A user with at least one session.
struct tenant {
    int64_t uid;
    int sessions;
    struct account account;
    struct share shares[PRIORITY_COUNT];
};

struct queue {
    struct contender contender; // first, so that the scheduler's choice leads here
    TAILQ_HEAD(, run) runs;
    struct run *ready; // the first that could have the device now, or NULL
    bool contends;     // one could, if only once its graph's slice has ended
};

// A client's connection, as the executor knows it.
struct session {
    struct executor *executor;
    int64_t number;
    struct tenant *tenant;
    struct account account;
    struct registry buffers, graphs;
    struct queue queues[PRIORITY_COUNT];
    TAILQ_HEAD(, channel) channels;
};

struct session *session_get(struct executor *executor, int64_t number, int64_t uid);
// Once it has no runs, channels or handles. Tells the front.
void session_free(struct session *session);
