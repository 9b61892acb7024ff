// The executor: the one process that holds the device. Its main thread reads requests, checks and
// schedules runs, and drives the device; jobs on other threads do all that is slow.
#pragma once

#include "daemon/executor/jobs.h"
#include "daemon/executor/losses.h"
#include "daemon/executor/ports.h"
#include "daemon/executor/scheduler.h"
#include "daemon/executor/segments.h"
#include "daemon/executor/slices.h"
#include "daemon/registry.h"
#include "daemon/request.h"
#include "daemon/role.h"
#include "run/instance.h"

struct executor {
    struct config config;
    struct device *device;
    struct ledger *ledger;
    struct jobs *jobs;
    struct account account;
    struct registry tenants, sessions; // by uid, and by the front's number for the connection
    struct registry graphs; // by their first plans' serials, for as long as they are held
    struct scheduler scheduler;
    struct slices slices;
    int epoll;
    int64_t next_review_ns; // when a queued run may next expire or become ready; 0 for never
    int64_t next_shrink_ns; // when a workspace may next shrink; 0 for never
    int64_t runs_queued;
    bool stopping; // new runs are refused
    bool draining; // the front waits to hear that the rest are done
    bool watched;  // the front is looking out for a hang
    bool worked;   // since its last ping

    // Reused, so that a run allocates nothing.
    struct from_front front;
    struct segment_files segments; // for the next install
    struct decoded decoded;
    struct message message;
    char packet[MAX_PACKET_BYTES];
};

// A user with at least one session.
struct tenant {
    int64_t uid;
    int sessions;
    struct account account;
    struct share shares[PRIORITY_COUNT];
};

struct queue {
    struct contender contender; // first, so that the scheduler's choice leads here
    TAILQ_HEAD(, run) runs;
    struct run *ready; // the first that could have the device now, or NULL
    bool contends;     // one could, if only once its graph's slice has ended
};

// A client's connection, as the executor knows it.
struct session {
    struct executor *executor;
    int64_t number;
    struct tenant *tenant;
    struct account account;
    struct registry buffers, graphs;
    struct queue queues[PRIORITY_COUNT];
    TAILQ_HEAD(, channel) channels;
};

// A buffer or a graph lives while its handle, a queued run or a job needs it. Their first member.
struct lease {
    struct job release;
    struct executor *executor;
    int64_t uid;
    int holders;
    int64_t call; // the detach or unload to answer at the end
};

struct mapped_buffer {
    struct lease lease;
    void *bytes;
    size_t size;
    struct identity {
        uint64_t device, inode;
    } identity;  // since one may be attached twice
    int dma_buf; // its descriptor, or -1 for other memory
    bool writable;
    struct window *windows; // made as runs need them: many buffers only carry weights
    struct region *copied;  // for a tensor that has no window

    // One from `allocate` has these in place of bytes.
    bool is_on_device, is_allocating;
    struct buffer *memory; // NULL if the device had none
    struct losses losses;
    int64_t last_failure; // the serial of the last run that should have written it
};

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

// Where a reply goes: to a channel, or else to the front.
struct requester {
    struct channel *channel;
    msgpack_object id; // the client's, or the front's call
};

struct placed_port {
    struct mapped_buffer *buffer; // NULL for a tensor that is empty or left out, and for a state
    int64_t offset, bytes;        // of an output, its room
    const struct named_port *port;
    struct window *window; // NULL for one that is copied
    bool is_output, is_given;
    // For a part of an input, whose span is then the offset and the bytes. Else it has no rows.
    int plane_index;
    struct plane plane;
};

enum { NO_SHAPE = -1 };

struct run {
    struct session *session;
    struct installed_graph *graph;
    struct requester requester;
    enum priority priority;
    bool profile, only_prepares, resets;
    int64_t keep; // -1 for all
    int64_t serial, received_ns, deadline_ns, device_ns;
    bool leads;                // in its queue, none before it came by the same socket or channel
    bool waits;                // for what admission found it to lack, until the next review
    int asks;                  // for a plan
    struct instance *instance; // once it is admitted
    // What it had learned when its data did not meet a plan's conditions, as an example lists that.
    int64_t *registers;
    int register_count, most_registers;
    bool found_state; // when it began
    bool has_overlapped;
    bool reads_dma_buf;
    struct access *access; // to those, from when its turn first comes
    TAILQ_ENTRY(run) entry;
    struct run *next_spare;
    // One for each port, and for each further plane; those with buffers first.
    struct placed_port *tensors;
    int tensor_count;
    struct shape *shapes; // for each of the graph's inputs, as given; or a rank of NO_SHAPE
};

#define each_placed(tensor, run)                                                                   \
    for (struct placed_port *tensor = (run)->tensors;                                              \
         tensor < (run)->tensors + (run)->tensor_count && tensor->buffer; tensor++)

enum admission { RUN_ADMITTED, RUN_WAITS, RUN_REFUSED };

// Of two times, where 0 is never.
static inline int64_t earlier(int64_t a_ns, int64_t b_ns)
{
    return !a_ns || (b_ns && b_ns < a_ns) ? b_ns : a_ns;
}

static inline void review_at(struct executor *executor, int64_t time_ns)
{
    executor->next_review_ns = earlier(executor->next_review_ns, time_ns);
}

// executor.c

// Starts the executor's message as a reply, with its result or error left open.
struct message *answer_start(struct executor *executor, const struct requester *requester,
                             const struct error *error);
void answer_send(struct executor *executor, const struct requester *requester);
// An empty result or an error for the front. Call 0 wants no answer.
void answer_call(struct executor *executor, int64_t call, const struct error *error);
// Comes before any use of the driver, which may hang.
void executor_begin_work(struct executor *executor);
void executor_add_job(struct executor *executor, struct job *job);
// Tells the front why, and exits so as to be replaced. `graph` is the serial number of the plan
// whose install met the failure, or 0.
_Noreturn void executor_give_up(struct executor *executor, const struct error *error,
                                int64_t graph);

// session.c

struct session *session_get(struct executor *executor, int64_t number, int64_t uid);
void session_close(struct session *session);
// After the last holder, a job calls `release` and then frees the lease's owner. True if so.
bool lease_let_go(struct executor *executor, struct lease *lease, void (*release)(struct job *));

// buffers.c

// The descriptor stays the caller's.
bool session_attach(struct session *session, const msgpack_object *order, int fd,
                    struct error *error);
// Answers the call once it is done.
void session_detach(struct session *session, int64_t handle, int64_t call);
void let_go_of_buffer(struct executor *executor, struct mapped_buffer *buffer);
// Finds its window, or sets about making one.
void tensor_prepare(struct executor *executor, struct placed_port *tensor);
bool tensor_is_ready(const struct placed_port *tensor);
// May call the driver.
struct binding tensor_bind(const struct placed_port *tensor);

// planes.c

// For an input's entry that has `planes`. Adds a tensor to the run for each further one it needs.
bool planes_place(struct run *run, struct placed_port *tensor, const msgpack_object *place,
                  struct error *error);

// fences.c

// Sets about waiting for the writers of the run's dma-bufs, or says how that ended.
enum admission fences_await(struct run *run, struct error *error);
// Once it will read them no more. May be called again.
void fences_let_go(struct run *run);

// device_buffers.c

// Answers the call once it is done. With no call it restores one, whose contents are lost.
void session_allocate(struct session *session, int64_t handle, size_t size, int64_t call);
// Before a run that has a tensor in such a buffer, and after one that has an output there.
bool device_tensor_check(const struct placed_port *tensor, struct error *error);
void device_tensor_settle(const struct run *run, const struct placed_port *tensor,
                          bool was_written);

// graphs.c

void session_add_graph(struct session *session, const msgpack_object *order);
// These answer the call once the graph's first plan is settled, and once the graph is freed.
void session_await_graph(struct session *session, int64_t handle, int64_t call);
void session_unload(struct session *session, int64_t handle, int64_t call);
// If one waits, and the first plan is settled.
void graph_answer_load(struct executor *executor, struct installed_graph *graph);
void let_go_of_graph(struct executor *executor, struct installed_graph *graph);

// installs.c

// The order brings an executable and weights, which this takes, or else an error.
void plan_install(struct executor *executor, const msgpack_object *order,
                  struct passed_fds *passed);
// Puts its install ahead of those that nobody waits for.
void plan_want(struct executor *executor, struct installed_plan *plan);
void plan_report(struct executor *executor, const char *op, const struct installed_plan *plan);
// Takes back those that have not begun, if only they and its handle hold the graph.
void installs_withdraw(struct installed_graph *graph);

// plans.c

struct installed_plan *plans_find_or_add(struct installed_graph *graph, int64_t serial);
// Gives the run the instance of a plan that accepts the graph's `shapes`, or sets about getting
// one.
enum admission plans_choose(struct run *run, struct error *error);
// For a run that has stopped with STEP_LACKS_PLAN.
void plans_pass_over(struct run *run);
void plans_on_planned(struct executor *executor, const msgpack_object *order);
// Drops those beyond the limit.
void plans_trim(struct executor *executor, struct installed_graph *graph);
// What it holds. Calls the driver.
void plan_free(struct installed_plan *plan);
// One and all that follow it. Accepts NULL.
void refusals_free(struct refusal *refusal);

// refits.c

// Sets about giving the graph's workspace what it needs.
void refit_grow(struct run *run);
void refit_on_reserved(struct executor *executor, const msgpack_object *order);
// Call when it may have come to hold more than it needs.
void refit_watch(struct executor *executor, struct installed_graph *graph);
void refit_shrink_if_due(struct executor *executor, struct installed_graph *graph, int64_t now_ns);
void refits_review(struct executor *executor);

// shapes.c

// Sets the graph's `shapes` to the run's, with the state as the run would find it.
bool shapes_gather(const struct run *run, struct error *error);
// These two add those to an error, which returns false, and to a message.
bool shapes_blame(const struct installed_graph *graph, struct error *error);
void shapes_put_example(struct message *message, const struct run *run);
// The rest are for a run whose instance has been given its sizes.
const struct plan_port *shapes_port_of(const struct run *run, const struct placed_port *tensor);
bool shapes_check_limit(const struct run *run, struct error *error);
// Before a run, `are_known` is false, and sizes from data put the check off.
bool shapes_check_rooms(const struct run *run, bool are_known, struct error *error);
void shapes_put_outputs(struct message *message, const struct run *run);
// Once it has succeeded. Returns the state's length, or -1 if none has an axis.
int64_t shapes_keep_state(const struct run *run);

// admission.c

// For a graph with no run on the device. Begins a run that it admits, unless that only prepares.
enum admission run_admit(struct run *run, struct error *error);
// For one that has stopped for lack of something. It leaves the state as it found it. Admitted
// means that it may try again at once.
enum admission run_put_back(struct run *run, enum step lack, struct error *error);

// run_request.c

// False for one that is refused to its user, or could not be restored.
bool graph_can_run(const struct installed_graph *graph, struct error *error);
// Checks a `run` request against the session's handles. The run holds nothing yet.
struct run *run_from_request(struct session *session, const msgpack_object *request,
                             int64_t received_ns, struct error *error);
// Returns a run to its graph's spares.
void run_recycle(struct run *run);
void run_make_spare(struct installed_graph *graph);

// runs.c

// Queues a run, or answers with the reason why not.
void runs_submit(struct session *session, const struct requester *requester,
                 const msgpack_object *request, int64_t received_ns);
// Drops, unanswered, the runs of one channel, or all of the session's for NULL.
void runs_cancel(struct session *session, const struct channel *channel);
// Ends a run that waits, since its sizes cannot have a plan or a workspace.
void runs_refuse_sizes(struct run *run, const struct error *cause);
// Drops the runs that are late, and sees which of the rest can start. Call after a job ends.
void runs_review(struct executor *executor);
// Sees to the slices that have ended, and begins one. False if it is no use to call again soon.
bool runs_advance(struct executor *executor);

// channel.c

// Takes the descriptor on success.
bool channel_open(struct session *session, int fd, struct error *error);
void channel_close_all(struct session *session);
// Reads and writes what the socket allows. This may close the channel.
void channel_serve(struct channel *channel, uint32_t events);
// Takes all that the session's channels hold now. This may close some.
void channel_catch_up(struct session *session);
void channel_send(struct channel *channel, const struct message *message);
