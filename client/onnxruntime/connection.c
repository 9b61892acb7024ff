#include "client/onnxruntime/connection.h"

#include <unistd.h>

void connection_init(struct connection *connection, const struct settings *settings)
{
    *connection = (struct connection){.settings = *settings};
    pthread_mutex_init(&connection->turn, NULL);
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
