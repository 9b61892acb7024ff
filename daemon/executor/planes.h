// Inputs that are given as planes. Each plane is one of the run's tensors, so that what holds a
// buffer, pins it or looks for overlaps need not know of them.
#pragma once

#include "daemon/executor/queued_run.h"

// For an input's entry that has `planes`. Adds a tensor to the run for each further one it needs.
bool planes_place(struct run *run, struct placed_port *tensor, const msgpack_object *place,
                  struct error *error);
