// Puts each plan on the device, by a job of its own.
//
// One whose binaries the driver cannot use, or has yet to finish, is reported "stale", and waits
// for the front to have it rebuilt and to order it again.
#pragma once

#include "daemon/executor/installed_graph.h"

// The order brings an executable and weights, which this takes, or else an error.
void plan_install(struct executor *executor, const msgpack_object *order,
                  struct passed_fds *passed);
// Takes back those that have not begun, if only they and its handle hold the graph.
void installs_withdraw(struct installed_graph *graph);
