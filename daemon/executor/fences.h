// A run's access to its dma-bufs: it begins once their writers have finished, and ends with the
// run.
//
// Each wait is a short job, which then goes to the back of its lane. So a stalled camera holds no
// thread, delays other cameras little, and is never taken for a hung driver.
#pragma once

#include "daemon/executor/queued_run.h"

// Sets about waiting for the writers of the run's dma-bufs, or says how that ended.
enum admission fences_await(struct run *run, struct error *error);
// Once it will read them no more. May be called again.
void fences_let_go(struct run *run);
