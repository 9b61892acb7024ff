// What a run needs at the moment that it would begin: a plan for its sizes, room for its outputs,
// finished dma-bufs and a workspace. Earlier runs may change these, so none is looked for sooner.
#pragma once

#include "daemon/executor/queued_run.h"

// For a graph with no run on the device. Begins a run that it admits, unless that only prepares.
enum admission run_admit(struct run *run, struct error *error);
// For one that has stopped for lack of something. It leaves the state as it found it. Admitted
// means that it may try again at once.
enum admission run_put_back(struct run *run, enum step lack, struct error *error);
