// Where the config names no device, keeps the service from settling on the CPU beside a GPU.
//
// At boot it waits for a GPU that is still being set up. Later it moves to one as soon as nobody
// holds anything on the CPU, since a plan is made for one device. Until then it tells why not.
#pragma once

#include "proto/message.h"

// Returns how long the first executor should wait at most, in milliseconds.
int64_t placement_init(void);
// An executor has opened its device.
void placement_review(void);
void placement_stop(void);
// Its entry in the result of `status`.
void placement_put_status(struct message *reply);
