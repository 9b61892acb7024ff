// Buffers that lie on the device, through which one graph's outputs reach the next.
#pragma once

#include "daemon/executor/queued_run.h"

// Answers the call once it is done. With no call it restores one, whose contents are lost.
void session_allocate(struct session *session, int64_t handle, size_t size, int64_t call);
// Before a run that has a tensor in such a buffer, and after one that has an output there.
bool device_tensor_check(const struct placed_port *tensor, struct error *error);
void device_tensor_settle(const struct run *run, const struct placed_port *tensor,
                          bool was_written);
