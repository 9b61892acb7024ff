// A session's queues of runs: what a run holds while it is in one, and which could go next.
#pragma once

#include "daemon/executor/queued_run.h"

void run_enqueue(struct run *run);
// The run is gone after this.
void run_dequeue(struct run *run, bool has_succeeded);
// Tells the scheduler whether it has a run that is ready.
void queue_update(struct executor *executor, struct queue *queue);
// No other run of its graph is ready meanwhile.
void run_set_on_stream(struct run *run, bool is_on_stream);
