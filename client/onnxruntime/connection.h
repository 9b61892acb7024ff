// A session's client of the daemon, and the shared memory that its parts take turns to use.
#pragma once

#include "client/onnxruntime/settings.h"

#include <pthread.h>
#include <sys/queue.h>
#include <sys/types.h>

struct connection {
    struct settings settings;
    pthread_mutex_t turn;  // a run holds it, since a client is for one thread at a time
    opfuse_client *client; // NULL while it is closed
    pid_t owner;
    unsigned generation; // a graph that was loaded in an earlier one has gone
    opfuse_tensor **tensors;
    size_t tensor_count;
    LIST_ENTRY(connection) entry;
};

void connection_init(struct connection *connection, const struct settings *settings);
void connection_destroy(struct connection *connection);
// Does nothing where this process has it open already.
opfuse_status connection_open(struct connection *connection);
void connection_close(struct connection *connection);
// Makes sure of at least so many tensors, which grow.
opfuse_status connection_reserve(struct connection *connection, size_t count);
