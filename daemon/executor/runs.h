// The life of a run: queued, given the device a slice at a time, answered.
#pragma once

#include "daemon/executor/answers.h"
#include "daemon/executor/session.h"

// Queues a run, or answers with the reason why not.
void runs_submit(struct session *session, const struct requester *requester,
                 const msgpack_object *request, int64_t received_ns);
// Drops, unanswered, the runs of one channel, or all of the session's for NULL.
void runs_cancel(struct session *session, const struct channel *channel);
// Drops the runs that are late, and sees which of the rest can start. Call after a job ends.
void runs_review(struct executor *executor);
// Sees to the slices that have ended, and begins one. False if it is no use to call again soon.
bool runs_advance(struct executor *executor);
