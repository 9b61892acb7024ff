#include "client/onnxruntime/connection.h"

#include <unistd.h>

static LIST_HEAD(, connection) connections;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_list(void)
{
    pthread_mutex_lock(&list_lock);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&list_lock);
}

// A thread that was in a run is not in the child, and may have left its client half changed.
static void abandon_runs(void)
{
    struct connection *connection;
    LIST_FOREACH (connection, &connections, entry) {
        if (pthread_mutex_trylock(&connection->turn) == 0) {
            pthread_mutex_unlock(&connection->turn);
            continue;
        }
        connection->client = NULL;
        connection->tensors = NULL;
        pthread_mutex_init(&connection->turn, NULL);
    }
    unlock_list();
}

static void watch_forks(void)
{
    pthread_atfork(lock_list, unlock_list, abandon_runs);
}

void connection_init(struct connection *connection, const struct settings *settings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    *connection = (struct connection){.settings = *settings};
    pthread_mutex_init(&connection->turn, NULL);
    lock_list();
    LIST_INSERT_HEAD(&connections, connection, entry);
    unlock_list();
}

void connection_destroy(struct connection *connection)
{
    lock_list();
    LIST_REMOVE(connection, entry);
    unlock_list();
    connection_close(connection);
    pthread_mutex_destroy(&connection->turn);
}

opfuse_status connection_open(struct connection *connection)
{
    pid_t self = getpid();
    if (connection->client && connection->owner == self)
        return OPFUSE_OK;
    connection_close(connection);
    connection->owner = self;
    opfuse_connect_options options = {sizeof options, .socket = connection->settings.socket};
    return opfuse_connect(&options, &connection->client);
}

void connection_close(struct connection *connection)
{
    opfuse_disconnect(connection->client);
    free(connection->tensors);
    connection->client = NULL;
    connection->tensors = NULL;
    connection->tensor_count = 0;
    connection->generation++;
}

opfuse_status connection_reserve(struct connection *connection, size_t count)
{
    if (count <= connection->tensor_count)
        return OPFUSE_OK;
    opfuse_tensor **tensors = reallocarray(connection->tensors, count, sizeof *tensors);
    if (!tensors)
        return OPFUSE_INTERNAL;
    connection->tensors = tensors;
    opfuse_tensor_options options = {sizeof options, .grows = true};
    opfuse_status status = OPFUSE_OK;
    while (!status && connection->tensor_count < count) {
        status =
            opfuse_tensor_create(connection->client, &options, &tensors[connection->tensor_count]);
        connection->tensor_count += !status;
    }
    return status;
}
