#include "run/workspace.h"

#include "base/arena.h"
#include "base/pages.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

// Less is not worth a refit.
enum { SMALL_BYTES = 64 << 10 };

#define each_slab(slab, workspace)                                                                 \
    for (__typeof__(&(workspace)->slabs[0]) slab = (workspace)->slabs;                             \
         slab < (workspace)->slabs + (workspace)->count; slab++)

struct workspace *workspace_create(struct device *device, int ports)
{
    int count = SLAB_PORTS + ports;
    struct workspace *workspace =
        calloc(1, sizeof *workspace + (size_t)count * sizeof(struct slab));
    if (!workspace)
        out_of_memory();
    workspace->device = device;
    workspace->count = count;
    if (getentropy(&workspace->entropy, sizeof workspace->entropy) != 0)
        workspace->entropy = (uint32_t)monotonic_ns();
    return workspace;
}

void workspace_release(struct workspace *workspace)
{
    if (!workspace)
        return;
    each_slab (slab, workspace)
        buffer_release(slab->buffer);
    free(workspace);
}

int64_t workspace_bytes(const struct workspace *workspace)
{
    int64_t bytes = 0;
    each_slab (slab, workspace)
        bytes += slab->capacity;
    return bytes;
}

bool slab_has(struct slab *slab, int64_t bytes)
{
    slab->needed = max64(slab->needed, bytes);
    return bytes <= slab->capacity;
}

bool workspace_suffices(struct workspace *workspace)
{
    bool suffices = true;
    each_slab (slab, workspace) {
        slab->peak = max64(slab->peak, slab->needed);
        suffices &= slab->needed <= slab->capacity;
    }
    return suffices;
}

static int64_t largest_buffer(const struct workspace *workspace)
{
    int64_t bytes = device_target(workspace->device)->max_buffer_bytes;
    return bytes > 0 ? bytes / PAGE_BYTES * PAGE_BYTES : INT64_MAX;
}

bool workspace_check(const struct workspace *workspace, struct error *error)
{
    each_slab (slab, workspace)
        if (slab->needed > largest_buffer(workspace))
            return fail(error, ERROR_LIMIT_EXCEEDED,
                        "the run needs %" PRId64 " bytes in one piece, and the device's largest "
                        "buffer is %" PRId64,
                        slab->needed, largest_buffer(workspace));
    return true;
}

static int64_t least_for(const struct slab *slab)
{
    return round_up(max64(slab->needed, slab->kept), PAGE_BYTES);
}

// State is copied one slab at a time, and is held twice meanwhile.
static int64_t most_held(const struct workspace *workspace)
{
    int64_t bytes = 0, twice = 0;
    each_slab (slab, workspace) {
        bytes += slab->target;
        if (slab->kept && slab->target != slab->capacity)
            twice = max64(twice, min64(slab->target, slab->capacity));
    }
    return bytes + twice;
}

int64_t workspace_aim_high(struct workspace *workspace)
{
    each_slab (slab, workspace) {
        int64_t ample = round_up(max64(slab->capacity * 3 / 2, SMALL_BYTES), PAGE_BYTES);
        slab->target = slab->needed <= slab->capacity
                           ? slab->capacity
                           : max64(least_for(slab), min64(ample, largest_buffer(workspace)));
    }
    return most_held(workspace);
}

int64_t workspace_aim_exactly(struct workspace *workspace)
{
    each_slab (slab, workspace)
        slab->target = least_for(slab);
    return most_held(workspace);
}

static bool is_oversized(const struct slab *slab, int64_t used)
{
    return slab->capacity / 2 > max64(max64(used, slab->kept), SMALL_BYTES);
}

bool workspace_aim_lower(struct workspace *workspace)
{
    bool shrinks = false;
    each_slab (slab, workspace) {
        slab->needed = slab->peak;
        slab->peak = 0;
        slab->target = is_oversized(slab, slab->needed) ? least_for(slab) : slab->capacity;
        shrinks |= slab->target < slab->capacity;
    }
    return shrinks;
}

bool workspace_has_slack(const struct workspace *workspace)
{
    each_slab (slab, workspace)
        if (is_oversized(slab, 0))
            return true;
    return false;
}

static void set_buffer(struct slab *slab, struct buffer *buffer, int64_t capacity)
{
    buffer_release(slab->buffer);
    slab->buffer = buffer;
    slab->capacity = capacity;
}

static bool replace(struct device *device, struct slab *slab, int64_t bytes, struct error *error)
{
    if (bytes == slab->capacity)
        return true;
    struct buffer *buffer = buffer_create(device, (size_t)bytes, error);
    if (buffer && (!slab->kept || buffer_copy(buffer, slab->buffer, (size_t)slab->kept, error))) {
        set_buffer(slab, buffer, bytes);
        return true;
    }
    buffer_release(buffer);
    return false;
}

// A device may have less memory left than the limits allow.
static bool refit_slab(struct device *device, struct slab *slab, struct error *error)
{
    return replace(device, slab, slab->target, error) ||
           (error->code == ERROR_LIMIT_EXCEEDED && least_for(slab) < slab->target &&
            replace(device, slab, least_for(slab), error));
}

// Memory is freed before more is taken.
bool workspace_refit(struct workspace *workspace, struct error *error)
{
    workspace->refits++;
    each_slab (slab, workspace)
        if (slab->target != slab->capacity && !slab->kept)
            set_buffer(slab, NULL, 0);
    if (!workspace->slabs[SLAB_ARENA].buffer) {
        workspace->zero_bytes = INT64_MAX;
        workspace->is_stale = false;
    }
    each_slab (slab, workspace)
        if (slab->target < slab->capacity && !refit_slab(workspace->device, slab, error))
            return false;
    each_slab (slab, workspace)
        if (!refit_slab(workspace->device, slab, error))
            return false;
    return true;
}

void workspace_forget(struct workspace *workspace)
{
    each_slab (slab, workspace)
        slab->kept = 0;
}
