// The executor: the one process that holds the device. Its main thread reads requests, checks and
// schedules runs, and waits for the device; jobs on other threads do all that is slow.
#pragma once

#include "daemon/executor/jobs.h"
#include "daemon/executor/scheduler.h"
#include "daemon/executor/segments.h"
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
    struct registry graphs;            // by serial number, for as long as they are held
    struct scheduler scheduler;
    int epoll;
    int64_t next_review_ns; // when a queued run may next expire or become ready; 0 for never
    bool stopping;          // new runs are refused
    bool draining;          // the front waits to hear that the rest are done
    bool watched;           // the front is looking out for a hang
    bool worked;            // since its last ping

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
    bool contends; // its first run has all that it needs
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
    uint64_t inode; // one memfd may be attached twice
    bool writable;
    struct window *windows; // made as runs need them: many buffers only carry weights
    struct region *copied;  // for a tensor that has no window
};

struct named_port {
    const char *name;
    size_t length;
    int index; // among the inputs, then the outputs
    const struct plan_port *port;
};

struct installed_graph {
    struct lease lease;
    struct arena memory;
    int64_t handle, serial;
    struct suspect identity;
    struct graph_counters *counters;
    int64_t refused_until_ns;
    // It was on the device when an executor died, and has not finished a run since. For a while it
    // is kept apart from jobs, so that another death would be its own.
    bool is_suspected;
    int64_t apart_until_ns;
    struct job *install; // NULL unless one waits or is at work
    bool is_wanted;      // a load or a run waits for it
    int64_t load_call;
    // One is set once it is settled.
    struct instance *instance;
    struct error *failure;
    struct named_port *ports; // the inputs by name, then the outputs by name
    int inputs, outputs;
    struct run *started; // an instance has one run at a time
    struct run *spare;   // finished runs, for use again
};

static inline bool graph_is_settled(const struct installed_graph *graph)
{
    return graph->instance || graph->failure;
}

// Where a reply goes: to a channel, or else to the front.
struct requester {
    struct channel *channel;
    msgpack_object id; // the client's, or the front's call
};

struct placed_port {
    struct mapped_buffer *buffer; // NULL for an empty tensor
    int64_t offset;
    const struct named_port *port;
    struct window *window; // NULL for one that is copied
};

struct run {
    struct session *session;
    struct installed_graph *graph;
    struct requester requester;
    enum priority priority;
    bool profile;
    int64_t received_ns, deadline_ns, device_ns;
    TAILQ_ENTRY(run) entry;
    struct run *next_spare;
    struct placed_port *tensors; // one for each port, in no order
    struct binding *bindings;    // in the plan's order
};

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
// Tells the front why, and exits so as to be replaced. `graph` is the serial number of the one
// whose install met the failure, or 0.
_Noreturn void executor_give_up(struct executor *executor, const struct error *error,
                                int64_t graph);

// session.c

struct session *session_get(struct executor *executor, int64_t number, int64_t uid);
void session_close(struct session *session);
// After the last holder, a job calls `release` and then frees the lease's owner. True if so.
bool lease_let_go(struct executor *executor, struct lease *lease, void (*release)(struct job *));

// buffers.c

bool session_attach(struct session *session, int64_t handle, int fd, size_t size,
                    struct error *error);
// Answers the call once it is done.
void session_detach(struct session *session, int64_t handle, int64_t call);
void let_go_of_buffer(struct executor *executor, struct mapped_buffer *buffer);
// Finds its window, or sets about making one.
void tensor_prepare(struct executor *executor, struct placed_port *tensor);
bool tensor_is_ready(const struct placed_port *tensor);
// May call the driver.
struct binding tensor_bind(const struct placed_port *tensor);

// graphs.c

void session_add_graph(struct session *session, const msgpack_object *order);
// The order brings an executable and weights, which this takes, or else an error.
void graph_install(struct executor *executor, const msgpack_object *order,
                   struct passed_fds *passed);
// Puts its install ahead of those that nobody waits for.
void graph_want(struct executor *executor, struct installed_graph *graph);
// These answer the call once the graph is settled, and once it is freed.
void session_await_graph(struct session *session, int64_t handle, int64_t call);
void session_unload(struct session *session, int64_t handle, int64_t call);
void let_go_of_graph(struct executor *executor, struct installed_graph *graph);

// run_request.c

// The ports, inputs first, must outlive the graph.
void index_ports(struct installed_graph *graph, const struct plan_port *ports, int inputs,
                 int outputs);
// False for one that is refused to its user, or could not be restored.
bool graph_can_run(const struct installed_graph *graph, struct error *error);
// Checks a `run` request against the session's handles. The run holds nothing yet.
struct run *run_from_request(struct session *session, const msgpack_object *request,
                             int64_t received_ns, struct error *error);
// Returns a run to its graph's spares.
void run_recycle(struct run *run);

// runs.c

// Queues a run, or answers with the reason why not.
void runs_submit(struct session *session, const struct requester *requester,
                 const msgpack_object *request, int64_t received_ns);
// Drops, unanswered, the runs of one channel, or all of the session's for NULL.
void runs_cancel(struct session *session, const struct channel *channel);
// Drops the runs that are late, and sees which of the rest can start. Call after a job ends.
void runs_review(struct executor *executor);
// Gives the device to one run for one slice. False if none was ready.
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
