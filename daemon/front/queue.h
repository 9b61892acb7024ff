// Each `load`, `explain`, `survey`, late plan and rebuild, until a helper has answered it.
#pragma once

#include "daemon/front/handles.h"
#include "daemon/front/process.h"

// A load's time with a helper.
struct turn {
    int64_t began_ns;
    int doublings;   // of its length
    int64_t missing; // the fewest kernels that it has lacked; INT64_MAX at first
    bool has_yielded;
};

// See claims.h.
struct claims {
    struct digest keys[2]; // a request's, and a graph's
    int count;
    struct digest wanted; // empty unless it waits
};

struct load {
    struct ticket ticket;
    int64_t serial;
    struct load_options options;
    // For a late plan or a rebuild, whose ticket has only a connection.
    struct loaded_graph *graph;
    struct message example;    // of a late plan: the sizes that it must accept
    struct loaded_plan *stale; // of a rebuild
    bool is_background;        // a rebuild that no call waits for
    struct descriptor *frame;  // the request, or the executable to start from
    int64_t frame_bytes;
    struct descriptor *file; // the model, if it came as one
    enum lane lane;
    struct turn turn;
    struct digest hash; // known in LANE_BUILD
    bool was_merged, saw_driver_change;
    // While it runs.
    struct process *helper;
    int64_t generation; // of the target that the helper has
    uv_timer_t deadline;
    int64_t heard_ns; // when the helper last spoke
    struct claims claims;
    struct holding weights;
    TAILQ_ENTRY(load) entry;
};

TAILQ_HEAD(load_list, load);

static inline bool load_needs_device(const struct load *load)
{
    return !load->options.target[0];
}

// `dispatch` starts what can be started, and returns when it next wants to be called, or INT64_MAX.
void queue_init(int64_t (*dispatch)(void));
// Has that called soon.
void queue_wake(void);
// In the order of their serials.
const struct load_list *queue_all(void);
struct load *queue_add(const struct load *draft);
// The serial of the connection's oldest request here, or INT64_MAX.
int64_t queue_oldest(const struct connection *connection);

bool load_builds_the_same(const struct load *a, const struct load *b);
// Notes that it has had to wait for an equal load.
void load_count_merge(struct load *load);
// Ends its helper, and leaves it in the queue.
void load_set_aside(struct load *load);
// Takes it off the queue. Its reply has been seen to.
void load_end(struct load *load);
void load_fail(struct load *load, const struct error *error);
