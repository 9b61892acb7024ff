// The buffers and graphs that connections own, with all that a new executor needs to have them too.
#pragma once

#include "base/digest.h"
#include "daemon/front/connection.h"
#include "daemon/front/store.h"

enum handle_state {
    HANDLE_NEW, // the executor has not confirmed it
    HANDLE_OPEN,
    HANDLE_CLOSING, // earlier runs may still need it
    HANDLE_CLOSED,  // earlier loads may still need it
};

struct client_buffer {
    int64_t handle;
    enum handle_state state;
    struct descriptor *file; // NULL for one on the device
    bool is_file;            // which only loads read, and whose size only their helpers know
    bool is_dma_buf;         // which only runs read
    int64_t size;
    int64_t closed_at; // the serial of its detach
};

// What a plan's installs have met with since the last that succeeded.
struct install_history {
    int deaths;            // of executors
    bool had_company;      // at the last of them
    struct error *failure; // once it has been given up
    bool is_stale;         // the executor waits for it to be rebuilt
};

struct loaded_plan {
    struct loaded_graph *graph;
    int64_t serial;
    struct digest request_key;
    struct descriptor *executable;
    int64_t own_bytes;      // what it is charged beside its weights
    struct holding weights; // in the plan's order
    struct install_history history;
};

struct loaded_graph {
    struct connection *connection;
    int64_t handle, slot;
    enum handle_state state;
    struct digest hash;
    struct load_options options;
    struct registry plans; // by serial; the first stays, and names the graph to the executor
    bool has_state;
    bool grows;         // its workspace follows its runs, for open sizes, instructions or state
    bool is_planning;   // the executor is owed a plan
    int64_t plan_bytes; // its plans' own bytes and weights, each of those once
    int64_t workspace_bytes; // if it grows
    struct message result;   // load's
};

static inline struct loaded_plan *first_plan(const struct loaded_graph *graph)
{
    return registry_at(&graph->plans, 0);
}

// Tells of each plan before it goes.
void handles_init(void (*on_remove)(const struct loaded_plan *plan));
// The graphs, by their place in the ledger.
const struct registry *handles_all_graphs(void);
// By serial.
const struct registry *handles_all_plans(void);

struct client_buffer *handles_add_buffer(struct connection *connection, struct descriptor *file,
                                         bool is_file, struct error *error);
struct client_buffer *handles_add_device_buffer(struct connection *connection, int64_t size,
                                                struct error *error);
void handles_remove_buffer(struct connection *connection, struct client_buffer *buffer);
// Removes the buffers that were closed before that serial.
void handles_sweep(struct connection *connection, int64_t serial);
// `compiled` is a helper's answer. The graph holds the executable and its weights for itself.
struct loaded_graph *handles_add_graph(struct connection *connection,
                                       const msgpack_object *compiled,
                                       struct descriptor *executable, struct error *error);
void handles_remove_graph(struct connection *connection, struct loaded_graph *graph);
// The same for a further plan.
struct loaded_plan *handles_add_plan(struct loaded_graph *graph, const msgpack_object *compiled,
                                     struct descriptor *executable, struct error *error);
void handles_remove_plan(struct loaded_plan *plan);
// These charge for so many bytes of workspace, in place of what it had; the second if they fit.
void handles_hold(struct loaded_graph *graph, int64_t bytes);
bool handles_reserve(struct loaded_graph *graph, int64_t bytes, struct error *error);
// Fills in an order that gives the buffer to the executor, and returns its cargo.
struct cargo handles_describe_buffer(const struct client_buffer *buffer, struct message *order);
void handles_remove_all(struct connection *connection);

// The executor may be in the middle of a run when its connection closes. So the weights stay until
// the executor has heard of that, or has gone.
void handles_keep_weights(const struct connection *connection);
void handles_on_parted(int64_t serial);
// Also gives back the workspaces, which went with it.
void handles_on_executor_gone(void);
