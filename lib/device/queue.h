// Kernels, and the commands of a run. Only one thread at a time enqueues on a device.
#pragma once

#include "device/buffer.h"
#include "device/program.h"
#include "device/region.h"

// Each launch has its own, so that its arguments stay bound. `parameters` counts all but the last,
// which is the number of the first work-group.
struct dispatch *dispatch_create(struct program *program, const char *name, int group_size,
                                 int parameters, struct error *error);
// Accepts NULL.
void dispatch_release(struct dispatch *dispatch);

// These only note a value. The driver hears of one that has changed at the next launch.
void dispatch_set_buffer(struct dispatch *dispatch, int index, const struct buffer *buffer);
void dispatch_set_offset(struct dispatch *dispatch, int index, uint64_t offset);
// Four to a parameter, from `index` on.
void dispatch_set_sizes(struct dispatch *dispatch, int index, const int64_t *sizes, int count);
// Tells the driver now.
bool dispatch_bind(struct dispatch *dispatch, struct error *error);
// A work-group will take so many times as long as at the last launch.
void dispatch_expect(struct dispatch *dispatch, double factor);

// Commands run in order. Those of a timed queue can be timed, and cost more; all streams share it.
struct queue {
    struct device *device;
    bool timed;
    int stream;
    int peers; // other streams that are busy, and have as good a claim to the device
};

struct groups {
    int64_t first, count;
    bool are_independent; // of the last launch, and of all that that was independent of
};

bool queue_launch(struct queue queue, struct dispatch *dispatch, struct groups groups,
                  struct error *error);

struct transfer {
    const struct buffer *buffer;
    size_t offset;
    void *bytes;
    size_t size;
};

bool queue_upload(struct queue queue, const struct transfer *transfer, struct error *error);
bool queue_download(struct queue queue, const struct transfer *transfer, struct error *error);

// A place in the device's memory.
struct place {
    const struct buffer *buffer;
    size_t offset;
};

bool queue_copy(struct queue queue, struct place to, struct place from, size_t size,
                struct error *error);
// Its rows, one after another and without their gaps.
bool queue_upload_plane(struct queue queue, struct place to, const struct host_plane *from,
                        struct error *error);
// Zeroes whole ints from the buffer's start.
bool queue_zero(struct queue queue, const struct buffer *buffer, size_t size, struct error *error);

// Whether transfers gain by running beside launches. No launch may use their buffer meanwhile.
bool queue_can_overlap(struct queue queue);
// Starts at once. Commands wait for it only from the next queue_join on.
bool queue_upload_aside(struct queue queue, const struct transfer *transfer, struct error *error);
bool queue_join(struct queue queue, struct error *error);
// Starts after the commands so far, and holds up no later one.
bool queue_download_aside(struct queue queue, const struct transfer *transfer, struct error *error);

// Starts the commands so far, and marks their end for queue_is_busy. No more follow until the wait.
void queue_mark(struct queue queue);
// Whether the mark is still to be reached. Never waits.
bool queue_is_busy(struct queue queue);
// For transfers aside too.
bool queue_wait(struct queue queue, struct error *error);

// When the kernel's last launch began and ended on the device. False unless that was on a timed
// queue, has been waited for, and has not been asked about before.
bool dispatch_take_times(struct dispatch *dispatch, int64_t *start_ns, int64_t *end_ns);
