// Programs: from source to a binary, and from a binary to the device. Safe from any thread.
#pragma once

#include "base/binary.h"
#include "device/device.h"

// Fails with the compiler's log, and the numbered source round its first complaint.
bool program_compile(struct device *device, const char *source, struct arena *arena,
                     struct binary *binary, struct error *error);

// The device holds one program for each digest. Drivers crash on a damaged binary: check it first.
struct program *program_load(struct device *device, const struct binary *binary,
                             struct error *error);
// Accepts NULL.
void program_release(struct program *program);

struct kernel_entry {
    const char *name, *source;
    int group_size;
};

// Fails with ERROR_COMPILE_FAILED where the driver would not launch the kernel, and sets
// `most_items` if it would in smaller groups. A driver that compiles at launch does so now.
bool kernel_try(struct program *program, struct kernel_entry entry, int *most_items,
                struct error *error);
// False where that would do nothing.
bool kernel_needs_trying(const struct device *device, struct kernel_entry entry);
