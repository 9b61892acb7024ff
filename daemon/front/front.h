// The front: owns connections, handles and limits, and looks after the executor and the helpers.
// It loads no driver, walks no graph and never blocks.
#pragma once

#include "base/target.h"
#include "daemon/front/inquest.h"
#include "daemon/front/install.h"
#include "daemon/front/intake.h"
#include "daemon/front/lanes.h"
#include "daemon/front/process.h"
#include "daemon/front/watch.h"
#include "daemon/ledger.h"
#include "daemon/registry.h"
#include "daemon/role.h"

enum executor_state {
    EXECUTOR_DOWN,    // it could not start, and is tried again when a request wants it
    EXECUTOR_RESTING, // the back-off before a start
    EXECUTOR_OPENING, // finding the device
    EXECUTOR_READY,
    EXECUTOR_ENDING,
};

struct supervisor {
    enum executor_state state;
    struct process *process;
    uv_timer_t rest, patrol;
    int64_t generation;       // counts the executors that have opened the device
    int64_t started_ns, runs; // the time and the ledger's count when this one started
    int64_t ended_ns;
    bool has_opened;
    int failures; // in a row
    struct watch watch;
    struct error verdict; // why it is ending, if that is known
    struct death death;
};

static inline bool executor_is_open(const struct supervisor *supervisor)
{
    return supervisor->state == EXECUTOR_READY;
}

struct counters {
    int64_t restarts, runs_failed, runs_busy;
    int64_t loads, loads_failed, loads_merged, loads_cancelled;
    int64_t cache_hits, cache_misses, compiled;
};

struct listener {
    uv_poll_t poll;
    uv_timer_t pause;
    int fd;
    bool owns_path;
};

struct front {
    uv_loop_t loop;
    struct config config;
    bool is_private, stopping;
    int64_t started_ns;
    int64_t serial; // numbers connections, calls, loads and graphs in the order of their making
    struct listener listener;
    uv_signal_t signals[4];
    uv_timer_t watchdog, stop_timer;
    int flush_tries;

    struct account account;
    struct registry users, connections; // by uid, and by serial
    struct registry calls;              // by serial
    struct call *spare_calls;           // so that a run allocates nothing
    int spare_call_count;
    struct registry slots; // the graphs, by their place in the ledger
    LIST_HEAD(, held_weights) weights;
    LIST_HEAD(, strike) strikes;
    TAILQ_HEAD(, load) loads;
    uv_timer_t load_dispatch;

    struct supervisor supervisor;
    struct ledger *ledger;
    struct descriptor *ledger_file;
    struct target target;   // once there has been a generation
    struct digest identity; // of the target
    struct counters counters;

    struct decoded decoded; // the request at hand
    struct message message; // the one being written
};

struct user {
    int64_t uid;
    int connections;
    struct account account;
    int64_t last_turns[LANE_COUNT];
};

struct connection {
    struct front *front;
    int64_t serial, pid;
    struct user *user;
    struct link *link;
    struct intake intake;
    struct account account;
    int64_t last_turns[LANE_COUNT];
    struct registry buffers, graphs; // by handle
    int64_t last_handle;
    int unanswered;
    bool admitted;      // if not, it waits only to be told why
    bool has_a_session; // in an executor
};

// A request that has been read, and will get one reply.
struct ticket {
    struct connection *connection;
    msgpack_object id;
};

enum handle_state {
    HANDLE_NEW, // the executor has not confirmed it
    HANDLE_OPEN,
    HANDLE_CLOSING, // earlier runs may still need it
    HANDLE_CLOSED,  // earlier loads may still need it
};

struct client_buffer {
    int64_t handle;
    enum handle_state state;
    struct descriptor *file;
    int64_t size;
    int64_t closed_at; // the serial of its detach
};

struct held_weights {
    struct digest digest;
    struct descriptor *file;
    int64_t bytes;
    int graphs;
    LIST_ENTRY(held_weights) entry;
};

struct loaded_graph {
    struct connection *connection;
    int64_t handle, serial, slot;
    enum handle_state state;
    struct digest hash;
    char label[LABEL_BYTES];
    bool is_plain;
    struct descriptor *executable;
    struct held_weights *weights;
    int64_t private_bytes;
    struct install_history history;
    struct message result; // load's
};

// An order to the executor, kept until it is answered so that a successor can be given it again.
struct call {
    int64_t serial;
    struct ticket ticket;
    struct message order;
    struct cargo cargo;
    bool is_run, was_sent;
    int losses;    // executors that have died holding it, with no other cause found
    void *subject; // the buffer or the graph that it is about, or NULL
    struct call *next_spare;
    // Replies to the client. Of `result` and `error`, one is NULL.
    void (*on_answer)(struct call *call, const msgpack_object *result, const struct error *error);
};

// front.c

void front_stop(struct front *front);
void front_on_executor_gone(struct front *front);

// listener.c

bool listener_open(struct front *front, struct error *error);
void listener_close(struct front *front);

// connection.c

// Takes the socket.
void connection_open(struct front *front, int fd);
void connection_close(struct connection *connection);
// Root and the daemon's own user.
bool connection_is_privileged(const struct connection *connection);
// Starts the front's message as the ticket's reply, with its result or error left open.
struct message *ticket_start(const struct ticket *ticket, const struct error *error);
void ticket_send(const struct ticket *ticket);
// An error, or else a result with the entries of `result`, which may be NULL.
void ticket_answer(const struct ticket *ticket, const msgpack_object *result,
                   const struct error *error);

// methods.c

// Sees to a reply, now or later, unless it returns false.
bool method_serve(const struct ticket *ticket, const struct request *request, struct error *error);

// status.c

void put_hello(struct message *reply, const struct connection *asker);
void put_status(struct message *reply, const struct connection *asker);

// handles.c

struct client_buffer *handles_add_buffer(struct connection *connection, struct descriptor *file,
                                         struct error *error);
void handles_remove_buffer(struct connection *connection, struct client_buffer *buffer);
// Removes the closed buffers that no load can want.
void handles_sweep(struct connection *connection);
// `compiled` is a helper's answer. The graph holds the descriptors for itself.
struct loaded_graph *handles_add_graph(struct connection *connection,
                                       const msgpack_object *compiled, struct cargo files,
                                       struct error *error);
void handles_remove_graph(struct connection *connection, struct loaded_graph *graph);
// Fills in an order that gives the buffer to the executor, and returns its cargo.
struct cargo handles_describe_buffer(const struct client_buffer *buffer, struct message *order);
void handles_restore(struct connection *connection);
void handles_remove_all(struct connection *connection);

// calls.c

void order_start(struct message *order, const char *op, struct connection *connection);
// The caller adds to the order, then submits the call.
struct call *call_new(const struct ticket *ticket, const char *op);
// Holds the cargo for itself.
void call_submit(struct call *call, struct cargo cargo);
void calls_on_answer(struct front *front, const msgpack_object *answer);
void calls_send_waiting(struct front *front);
// After an executor's death: fails what cannot be tried again.
void calls_recall(struct front *front, struct findings findings, const struct error *error);
void calls_fail_all(struct front *front, const struct error *error);
void calls_drop(struct connection *connection);

// supervisor.c

bool supervisor_init(struct front *front, struct error *error);
// Starts an executor, unless there is one or one is due.
void supervisor_want(struct front *front);
// Dropped if no executor takes orders.
void supervisor_send(struct front *front, struct message *order, struct cargo cargo);
// Looks out for a hang, until the executor says that it is idle.
void supervisor_watch(struct front *front);
// Kills the executor, for no fault of what it runs.
void supervisor_replace(struct front *front, const struct error *why);
// Lets the executor finish its runs and exit.
void supervisor_stop(struct front *front);

// strikes.c

// Notes that a graph was on the device when the executor died.
void strikes_add(struct front *front, const struct suspect *suspect, bool from_outside);
// The same, where others were at work too. It counts for nothing.
void strikes_suspect(struct front *front, const struct suspect *suspect);
// Notes that a graph with strikes has finished a run.
void strikes_pardon(struct front *front, const struct suspect *suspect);
bool strikes_exist(const struct front *front, int64_t uid, const struct digest *hash);
// The time until which the graph is refused to the user; in the past if it is not.
int64_t strikes_refusal(const struct front *front, int64_t uid, const struct digest *hash);

// loads.c

void loads_init(struct front *front);
bool load_submit(const struct ticket *ticket, const struct request *request, struct error *error);
// Queues the graph for a helper, unless it is queued already.
void loads_rebuild(struct loaded_graph *graph, bool is_wanted);
void loads_cancel_rebuild(const struct loaded_graph *graph);
// Soon starts what can be started.
void loads_dispatch(struct front *front);
void loads_fail_all(struct front *front, const struct error *error);
void loads_cancel(struct connection *connection);
// Whether the connection has an unfinished load from before that serial.
bool loads_precede(const struct connection *connection, int64_t serial);
int loads_building(const struct front *front);
