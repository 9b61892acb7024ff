// Where the config names no device, keeps the service from settling on the CPU beside a GPU.
//
// At boot it waits for a GPU that is still being set up. Later it moves to one as soon as nobody
// holds or has precompiled anything on the CPU, since a plan is made for one device. Until then it
// tells why not.
#pragma once

#include "daemon/request.h"
#include "proto/message.h"

// Returns how long the first executor should wait at most, in milliseconds.
int64_t placement_init(void);
// An executor has opened its device.
void placement_review(void);
// An executor has failed to. True if the next is to try the CPU in its place.
bool placement_try_cpu(const struct error *failure);
// A load has succeeded.
void placement_note_load(const struct load_options *options);
void placement_stop(void);
// Its entry in the result of `status`.
void placement_put_status(struct message *reply);
