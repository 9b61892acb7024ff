// The slices of runs that are on the device, one to a stream: whether another may join them, what
// each is charged, and what the front is told of them in case the executor dies.
//
// One thread enqueues them all, since NVIDIA's driver takes twice as long when several do.
#pragma once

#include "daemon/config.h"
#include "daemon/executor/scheduler.h"
#include "device/device.h"

struct slice {
    struct run *run;         // NULL while the stream is free
    struct contender *payer; // the run's own, or one that has lent it a turn
    int stream;
    int peers;    // of its priority or a higher one, which were on the device when it began
    bool is_left; // on the device once it is enqueued, rather than awaited
    bool has_overlapped;
    int64_t budget_ns, expected_ns, began_ns;
    int64_t share_ns; // of the time since then
    struct error error;
};

struct slices {
    const struct config *config;
    struct ledger *ledger;
    int streams, count;
    int64_t charged_ns; // until when
    struct caller {
        const struct contender *payer;
        const struct channel *channel;
    } last[PRIORITY_COUNT]; // at each priority or a higher one; only compared
    struct slice items[MAX_STREAMS];
};

#define each_slice(item, slices)                                                                   \
    for (struct slice *item = (slices)->items; item < (slices)->items + (slices)->streams; item++) \
        if (item->run)

void slices_init(struct slices *slices, struct device *device, const struct config *config,
                 struct ledger *ledger);
// Comes before any call of the driver for the run. NULL where it must wait for a slice to end.
struct slice *slices_claim(struct slices *slices, struct run *run, struct contender *payer,
                           int64_t now_ns);
// Leaves one that has been enqueued on the device. False if it must be awaited at once instead.
bool slices_leave(struct slices *slices, struct slice *slice);
// Shares the time since the last charge among them all.
void slices_charge(struct slices *slices, int64_t now_ns);
// One that was left and should now be awaited, or NULL.
struct slice *slices_find_due(struct slices *slices, int64_t now_ns);
void slices_release(struct slices *slices, struct slice *slice);
