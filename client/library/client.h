// The library's insides, which the command uses too.
#pragma once

#include "base/plane.h"
#include "client/library/send_model.h"

#include <sys/queue.h>

TAILQ_HEAD(run_list, run);

// Runs go through a channel, which is opened when one needs it.
struct runs {
    int channel;
    int poller, wakeup; // the descriptor for event loops, and an eventfd within it
    bool awake;
    int64_t poll_ns; // for the next reply, as the last one has advised
    struct run_list in_flight, finished, spare;
    struct reply reply;
};

struct opfuse_client {
    struct address address;
    struct link link;
    char device[128];
    struct runs runs;
    TAILQ_HEAD(, opfuse_graph) graphs;
    TAILQ_HEAD(, opfuse_tensor) tensors;
    LIST_HEAD(, source_file) sources; // of imported tensors
};

enum { NO_SHAPE = -1 };

// A handle is -1 while the daemon lacks the object, as after a failed reconnect.
struct opfuse_tensor {
    opfuse_client *client;
    int64_t handle;
    int fd;
    void *bytes;
    size_t size, room;
    bool grows, on_device;
    bool is_blank;      // on the device, and no run has written this memory
    struct shape shape; // of rank NO_SHAPE where it has none
    int64_t shaper;     // the id of the run whose reply will tell its shape, or 0
    // If it is imported. It then has memory of its own only for the planes that must be copied.
    int plane_count;
    struct imported_plane {
        struct source_file *source;
        struct plane plane;
    } planes[MAX_PLANES];
    TAILQ_ENTRY(opfuse_tensor) entry;
};

struct opfuse_graph {
    opfuse_client *client;
    int64_t handle;
    opfuse_graph_info info;
    opfuse_metadata metadata;
    opfuse_port *ports;  // the inputs, then the outputs
    bool has_lost_state; // in a way that the daemon may not know of
    struct tree tree;
    struct recipe *recipe; // how to load it again; NULL for the command's graphs
    TAILQ_ENTRY(opfuse_graph) entry;
};

// The arguments of a run, or of its preparation.
struct run_call {
    opfuse_graph *graph;
    opfuse_tensor *const *inputs, *const *outputs;
    opfuse_run_options options;
    bool prepares;
};

// This thread's, as opfuse_last_error shows it.
struct error *last_error(void);
// OPFUSE_OK, or the status of the last error. `client` may be NULL.
opfuse_status status_of(bool ok, const opfuse_client *client);
// Copies a caller's options, from whichever release, over zeroed ones.
bool options_copy(void *options, size_t size, const void *given, struct error *error);

// NULL on failure.
opfuse_client *client_open(const struct address *address, struct error *error);
// Says `hello`, and notes the device's name.
bool client_greet(opfuse_client *client, struct error *error);

// From the result of a load; or NULL, having unloaded it.
opfuse_graph *graph_adopt(opfuse_client *client, const msgpack_object *result, struct error *error);
void graph_note_load(opfuse_graph *graph, const msgpack_object *result);
void graph_free(opfuse_graph *graph);
bool graph_restore(opfuse_graph *graph, struct error *error);
// For an adopted graph, so that it can be loaded again. What the request points to must outlive it.
bool graph_borrow_request(opfuse_graph *graph, const struct model_request *request,
                          struct error *error);
// Loads it once more, for these sizes. Returns the handle, or -1.
int64_t graph_load_example(opfuse_graph *graph, const msgpack_object *example, struct error *error);
// Sends another method that takes a load's parameters.
bool ask_about_model(opfuse_client *client, const char *method, int fd,
                     const opfuse_load_options *options, struct reply *reply, struct error *error);
struct shape port_shape(const opfuse_port *port);
bool shape_from_dims(struct shape *shape, size_t rank, const int64_t *dims, struct error *error);

// -1 for a dtype or a shape that no tensor can have.
int64_t tensor_bytes(opfuse_dtype dtype, const struct shape *shape);
// Gives it the shape, and the memory for that if it grows.
bool tensor_set_shape(opfuse_tensor *tensor, opfuse_dtype dtype, const struct shape *shape,
                      struct error *error);
// One with no memory yet. NULL on failure.
opfuse_tensor *tensor_add(opfuse_client *client, struct error *error);
// Replaces its memory. On failure it keeps what it had.
bool tensor_allocate(opfuse_tensor *tensor, size_t bytes, struct error *error);
bool tensor_restore(opfuse_tensor *tensor, struct error *error);
void tensor_free(opfuse_tensor *tensor);

// Adds an imported tensor's `planes` to a request, having copied those that the daemon cannot map.
bool planes_put(const opfuse_tensor *tensor, struct message *request, struct error *error);
// Lets go of a tensor's sources. `detaches` tells the daemon of those that no other tensor has.
void planes_free(opfuse_tensor *tensor, bool detaches);
void sources_forget_handles(opfuse_client *client);
bool sources_restore(opfuse_client *client, struct error *error);

bool runs_open(struct runs *runs, struct error *error);
void runs_close(struct runs *runs);
// Waits until none is in flight.
void runs_settle(opfuse_client *client);
// Closes the channel. The runs in flight finish with the status and the message.
void runs_abandon(struct runs *runs, opfuse_status status, const char *message);
// What the daemon answered is then in the client's `runs.reply`.
opfuse_status runs_execute(const struct run_call *call);
opfuse_status runs_submit(const struct run_call *call, void *tag);

// Starts a `run` request on the client's link, to which the caller may add. Or NULL.
struct message *call_request(const struct run_call *call, struct error *error);
// The same with the default options, for the command.
struct message *run_request(opfuse_graph *graph, opfuse_tensor *const *inputs,
                            opfuse_tensor *const *outputs, struct error *error);
// Notes on the outputs' tensors that the run with this id has been sent.
void run_note_start(const struct run_call *call, int64_t id);
// Notes on them and on the graph how it ended. `answer` is its result or error, or NULL.
void run_note_end(const struct run_call *call, int64_t id, opfuse_status status,
                  const msgpack_object *answer);
