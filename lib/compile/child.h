// Work in a forked process, which may load a driver, crash or hang, and leave this one sound.
#pragma once

#include "device/device.h"
#include "executable/wire.h"

#include <sys/types.h>

// The device that a child opens, and what it must turn out to be.
struct child_device {
    struct device_options options;
    const struct target *target;
};

// Whatever it has flushed to `report` survives a crash.
typedef bool child_work(struct device *device, void *context, FILE *report, struct error *error);

enum { MAX_CHILDREN = 12 };
// How often work that loses its scratch folder is begun: once for each place that it may have.
enum { SCRATCH_TRIES = 4 };

struct child {
    pid_t pid;
    int report_fd;                 // a pipe; -1 once the child has ended or has been given up
    struct child_outcome *outcome; // shared with the child
    char *report;
    size_t report_size;
    int64_t silence_ns, excused_ns;
    enum { CHILD_IN_TIME, CHILD_HUNG, CHILD_LATE } verdict;
    // What became of its scratch folder, or NULL. It then fails with ERROR_BUSY, whatever the
    // driver made of that, and another child may do better.
    const char *scratch_fault;
};

// The child dies with this process.
bool child_start(struct child *child, const struct child_device *device, child_work *work,
                 void *context, struct error *error);

// Zeros set no limit.
struct patience {
    int64_t silence_ns;  // a child that reports nothing for this long has hung
    int64_t deadline_ns; // on the monotonic clock
};

// Waits a moment for any of the children to report more, and kills those that try the patience.
// False once all have ended.
bool children_listen(struct child *children, int count, struct patience patience);
// What has been heard from `offset` on. It lasts until the next call on the child.
struct wire child_report(const struct child *child, size_t offset);

// Waits for the child, or kills it. Gives the report so far either way, unless `report` is NULL. A
// crash or a hang is ERROR_COMPILE_FAILED, and the deadline ERROR_DEADLINE_EXCEEDED.
bool child_finish(struct child *child, struct patience patience, struct arena *arena,
                  struct wire *report, struct error *error);

// Whether the failure may be the doing of the kernel at hand, rather than of the device or the
// time.
static inline bool child_was_harmed(const struct error *error)
{
    return error->code == ERROR_COMPILE_FAILED || error->code == ERROR_LIMIT_EXCEEDED;
}
