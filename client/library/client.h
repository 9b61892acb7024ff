// The library's insides, which the command uses too.
#pragma once

#include "client/library/send_model.h"

#include <sys/queue.h>

TAILQ_HEAD(run_list, run);

// Runs go through a channel, which is opened when one needs it.
struct runs {
    int channel;
    int poller, wakeup; // the descriptor for event loops, and an eventfd within it
    bool awake;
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
};

// A handle is -1 while the daemon lacks the object, as after a failed reconnect.
struct opfuse_tensor {
    opfuse_client *client;
    int64_t handle;
    int fd;
    void *bytes;
    size_t size, mapped_size;
    TAILQ_ENTRY(opfuse_tensor) entry;
};

struct opfuse_graph {
    opfuse_client *client;
    int64_t handle;
    opfuse_graph_info info;
    opfuse_metadata metadata;
    opfuse_port *ports; // the inputs, then the outputs
    struct tree tree;
    struct recipe *recipe; // how to load it again; NULL for the command's graphs
    TAILQ_ENTRY(opfuse_graph) entry;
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
void recipe_free(struct recipe *recipe);

void tensor_free(opfuse_tensor *tensor);

bool runs_open(struct runs *runs, struct error *error);
void runs_close(struct runs *runs);
// Waits until none is in flight.
void runs_settle(opfuse_client *client);
// Closes the channel. The runs in flight finish with the status and the message.
void runs_abandon(struct runs *runs, opfuse_status status, const char *message);
// Starts a `run` request on the client's link, to which the caller may add. Or NULL.
struct message *run_request(opfuse_graph *graph, opfuse_tensor *const *inputs,
                            opfuse_tensor *const *outputs, struct error *error);
bool run_request_finish(struct message *request, const opfuse_run_options *given,
                        struct error *error);
