// The inside of an instance, shared by the files of this folder and the guard zones of direct.c.
#pragma once

#include "device/chain.h"
#include "executable/executable.h"
#include "run/heap.h"
#include "run/instance.h"
#include "run/pace.h"

// A kernel parameter that names a port.
struct port_use {
    struct dispatch *dispatch;
    int launch, parameter;
    const struct plan_argument *argument;
    int piece; // of the port, where that has any
};

struct port_state {
    const struct plan_port *port;
    int64_t bytes;
    LIST(struct port_use) uses;   // in the order of the launches
    LIST(struct port_use) pieces; // the first use of each, where launches name an input's parts

    // Of the current run.
    struct binding binding;
    struct slab *state; // where it lies in the workspace; else NULL
    enum {
        ROUTE_EMPTY,
        ROUTE_NONE, // no launch that runs has any use for it
        ROUTE_IN_PLACE,
        ROUTE_STAGED,
        ROUTE_IN_PIECES, // staged, each in a slab of its own
    } route;
    struct slab *staging;
    int64_t staging_offset;
    bool moves_aside; // while launches run that do not use its slab, which it has to itself
    int pieces_awaited;
};

struct variable_state {
    struct place place;
    int64_t room;   // in the workspace; 0 for one that lies at its port, or nowhere yet
    bool is_needed; // by a launch that runs, a read or the client
};

// Where a run stands in its plan's instructions.
struct course {
    int next;
    bool is_in_block;     // which the instance's cursor lies in
    struct shape *shapes; // of the inputs
    int64_t *registers;
    struct variable_state *variables;
    heap cells;
    int64_t trips;
    uint32_t draws;
};

// What a step has enqueued since the device was last awaited.
struct pending {
    struct queue queue;
    int pieces;
    struct cursor from, to; // of the last
    int64_t since_ns;
    double expected_ns;
    enum step outcome; // of the step, unless the device fails
};

struct instance {
    struct arena memory;
    struct device *device;
    struct executable executable;
    struct program **programs;    // for each of the plan's
    struct chain **chains;        // the same; NULL where it has no bodies
    struct dispatch **dispatches; // for each launch
    struct weight **weights;      // for each of the plan's
    struct workspace *workspace;
    bool shares_workspace;
    bool *is_open; // for each launch: whether any of its numbers follows the sizes
    // Whether each has the plan's present numbers, and this arena, after so many refits.
    bool *is_bound;
    struct buffer *arena;
    uint64_t refits;
    struct port_state *ports; // inputs, then outputs
    int port_count;
    LIST(struct port_state *) ports_aside; // and any in pieces
    struct region *bundle;                 // of small inputs, laid out as their staging is; or NULL
    struct pace pace;

    struct run_limits limits;

    // The current run.
    struct pending pending;
    struct course course;
    struct cursor cursor;
    bool has_started, is_profiled;
    bool skips_transfers; // to time the launches again on the tensors of the last run
    struct launch_time *times;
    int64_t epoch_ns; // on the device's clock
};

static inline bool port_is_input(const struct instance *instance, const struct port_state *port)
{
    return port < instance->ports + instance->executable.plan.inputs.count;
}

static inline int parameters_of(const struct plan_argument *argument)
{
    return argument->space == SPACE_IMAGE || argument->shares_buffer ? 1 : 2;
}

static inline struct place port_staging(const struct port_state *port)
{
    return (struct place){port->staging->buffer, (size_t)port->staging_offset};
}

static inline struct slab *piece_slab(const struct instance *instance, int piece)
{
    return &instance->workspace->slabs[SLAB_PIECES + piece];
}

static inline bool has_instructions(const struct instance *instance)
{
    return instance->executable.plan.instructions.count > 0;
}

// binding.c

bool port_is_in_place(const struct port_state *port);
// Where launches find it, as it has been routed.
struct place port_place(const struct instance *instance, const struct port_state *port);
// Sets the parameters that name no port.
void bind_launch(const struct instance *instance, int index);
// The same unless it has them. A run asks as it goes, so that the device starts early.
void bind_if_due(struct instance *instance, int index);
// Where the tensor itself lies, if the device can reach that.
struct place port_home(const struct port_state *port);
// The parts of an input in the host's memory, of which a dense one has one; else 0.
int port_planes(const struct port_state *port, struct host_plane planes[MAX_PLANES]);
// Routes each port by its binding, and sets what the workspace needs for that.
void instance_place_ports(struct instance *instance);
// Sets the parameters that name ports, as those have been placed.
void instance_bind(struct instance *instance);
// After a run, makes what it has written the state.
void instance_keep_state(struct instance *instance);

// bundle.c

void bundle_create(struct instance *instance);
void bundle_release(struct instance *instance);
bool is_bundled(const struct instance *instance, const struct port_state *port);
// It writes over the staging of any input that lies between those, so it comes first.
bool bundle_upload(struct instance *instance, struct queue queue, struct error *error);

// run.c

bool start_run(struct instance *instance, struct queue queue, struct error *error);
bool zero_counters(struct instance *instance, struct queue queue, int64_t bytes,
                   struct error *error);
// From the instance's cursor on.
bool enqueue_launches(struct instance *instance, struct queue queue, struct cursor to,
                      struct error *error);
bool deliver_outputs(struct instance *instance, struct queue queue, struct error *error);
void collect_times(struct instance *instance, struct cursor from, struct cursor to);

// step.c

// Notes launches that are about to be enqueued, from the instance's cursor on.
void pending_add(struct instance *instance, struct cursor to, double expected_ns, int64_t now_ns);
// Waits for the device, and learns from the time that it took.
bool pending_await(struct instance *instance, int64_t share_ns, struct error *error);
// A step that ends at a given place, in a plan without instructions.
enum step instance_step_to(struct instance *instance, struct cursor to, struct error *error);

// course.c

void course_create(struct instance *instance);
void course_begin(struct instance *instance);
// Enqueues a step. Then, once that has been awaited, if the device did not fail.
enum step course_enqueue(struct instance *instance, int64_t budget_ns, struct error *error);
void course_end_step(struct instance *instance, enum step step);

// variables.c

// Those that the wanted outputs and the reads depend on.
void variables_choose_launches(struct instance *instance);
void variables_begin(struct instance *instance);
enum step variables_place(struct instance *instance, struct queue queue,
                          const struct plan_instruction *place, struct error *error);
// For delivery, at the end of a run.
void variables_route_outputs(struct instance *instance);
bool check_tensor_limit(const struct instance *instance, int64_t bytes, struct error *error);
