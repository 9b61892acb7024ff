// An OpenCL device: finding it, opening it, and knowing it again.
//
// A process that has called device_list or device_open cannot use OpenCL in a forked child.
#pragma once

#include "base/digest.h"
#include "base/error.h"
#include "base/target.h"

enum { MAX_DEVICES = 16, MAX_STREAMS = 8 };

// Fills `targets` in the order of the devices' indices. With no device at all it fails, with a
// message that says what to install.
bool device_list(struct target targets[MAX_DEVICES], int *count, struct error *error);

struct device_options {
    // An index, part of a name, or one of base/selector.h. NULL or "" is the first GPU, or else the
    // first device.
    const char *selector;
    // The cache folder, for what a driver may keep from one process to the next. May be NULL.
    const char *folder;
};

// Sets environment variables for the driver, so call it before starting threads, and before
// device_list in a process that calls both.
struct device *device_open(const struct device_options *options, struct error *error);
// Release all that was made on the device first. Accepts NULL.
void device_close(struct device *device);

// A stream is an order of commands, beside those of the others. A device opens with one. This gives
// it up to `wanted`, or for 0 as many as it gains by, and returns how many it has.
int device_open_streams(struct device *device, int wanted);

const struct target *device_target(const struct device *device);
// Bytes of the buffers and images now held, client memory aside. Safe from any thread.
int64_t device_bytes(const struct device *device);

// Binaries hold for one identity: platform, device, driver version and build. Needs no driver.
struct digest target_identity(const struct target *target);
// Tuning holds for one piece of hardware, whatever the driver's version. Needs no driver.
struct digest target_hardware(const struct target *target);
