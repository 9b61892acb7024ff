// What a device can do with none of this project's code in the way: the terms of a model's floor.
//
// These load the driver with its own settings, so a process that calls them opens no other device.
#pragma once

#include "base/error.h"

// Parts of the names that the driver gives.
struct bare_device {
    const char *platform, *name;
};

// Each is the best of a few tries, or 0 where it does not apply.
struct peaks {
    double gflops, half_gflops; // chains of multiply-adds, each counted as two
    double memory_gbps;         // a copy, counted as read and written
    double chained_launch_us;   // one of many empty launches in a row
    double upload_gbps;         // from pinned memory; not on a CPU
};

bool bare_peaks(struct bare_device device, struct peaks *peaks, struct error *error);
// The median of one empty launch and the wait for it.
bool bare_launch_us(struct bare_device device, double *microseconds, struct error *error);
