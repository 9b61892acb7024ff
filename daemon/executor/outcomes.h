// How a run ends: its counters and its reply.
#pragma once

#include "daemon/executor/queued_run.h"

// For one that never became a run.
void refuse_request(struct executor *executor, const struct requester *requester,
                    const struct error *error);
// These dequeue it.
void run_refuse(struct run *run, const struct error *error);
void run_succeed(struct executor *executor, struct run *run, int64_t now_ns);
void run_answer_prepared(struct executor *executor, struct run *run);
