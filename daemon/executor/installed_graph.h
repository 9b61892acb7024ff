// A graph's handle, with its plans and what its runs share.
#pragma once

#include "daemon/executor/lease.h"
#include "daemon/executor/ports.h"
#include "run/instance.h"

struct installed_plan {
    struct installed_graph *graph;
    int64_t serial;
    struct job *install; // NULL unless one waits or is at work
    bool is_wanted;      // a load or a run waits for it
    // One is set once it is settled.
    struct instance *instance;
    struct error *failure;
    int64_t used;                // its graph's count of uses, when it was last used
    int64_t passed_over_by;      // the serial of the last run whose data it did not suit
    struct installed_plan *next; // a later one
};

static inline bool plan_is_settled(const struct installed_plan *plan)
{
    return plan->instance || plan->failure;
}

struct refit {
    bool is_underway;
    struct run *asker; // may be NULL
    int64_t shrink_ns; // when to see what has lain unused; 0 for never
};

// Sizes that no plan can take, and why.
struct refusal {
    struct refusal *next; // an older one
    struct error error;
    struct shape shapes[]; // as the graph's
};

struct installed_graph {
    struct lease lease;
    struct arena memory;
    int64_t handle;
    struct suspect identity;
    struct graph_counters *counters;
    int64_t refused_until_ns;
    // It was on the device when an executor died, and has not finished a run since. For a while it
    // is kept apart from jobs, so that another death would be its own.
    bool is_suspected;
    int64_t apart_until_ns;
    int64_t alone_until_ns; // after a fault, its runs overlap no others
    int64_t load_call;
    struct installed_plan first;
    struct ports ports;
    struct binding *bindings;                // of the run at hand, in the plans' order
    struct host_plane (*planes)[MAX_PLANES]; // for those of its inputs
    struct run *started;                     // a graph has one run at a time
    bool is_on_stream;                       // a slice of that has not been awaited
    struct run *spare;                       // finished runs, for use again

    // The rest is for one that has open dimensions or state.
    struct workspace *workspace;
    struct refit refit;
    int64_t uses;
    bool is_planning;       // the front owes it a plan
    struct run *plan_asker; // may be NULL
    struct refusal *asked;  // its sizes, with no error yet; NULL if another executor asked
    struct refusal *refusals;
    enum { STATE_NEW, STATE_HELD, STATE_LOST } state;
    // For each of the plans' inputs: in the run at hand, and if it is a state, as held.
    struct shape *shapes, *state_shapes;
};

// If one waits, and the first plan is settled.
void graph_answer_load(struct executor *executor, struct installed_graph *graph);
void graph_let_go(struct executor *executor, struct installed_graph *graph);
