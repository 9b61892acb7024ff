#include "daemon/front/handles.h"

#include "daemon/front/service.h"
#include "proto/memfd.h"

#include <string.h>

static struct registry slots;
static LIST_HEAD(, held_weights) held;
static void (*on_remove_graph)(const struct loaded_graph *graph);

void handles_init(void (*on_remove)(const struct loaded_graph *graph))
{
    on_remove_graph = on_remove;
}

const struct registry *handles_all_graphs(void)
{
    return &slots;
}

int64_t handles_weight_bytes(void)
{
    int64_t bytes = 0;
    const struct held_weights *weights;
    LIST_FOREACH (weights, &held, entry)
        bytes += weights->bytes;
    return bytes;
}

struct client_buffer *handles_add_buffer(struct connection *connection, struct descriptor *file,
                                         bool is_file, struct error *error)
{
    size_t size = 0;
    if ((!is_file && !memfd_check(file->fd, &size, error)) ||
        !account_fits(&connection->account, RESOURCE_HANDLES, 1, error) ||
        !account_take(&connection->account, RESOURCE_BUFFER_BYTES, (int64_t)size, error))
        return NULL;
    account_add(&connection->account, RESOURCE_HANDLES, 1);
    struct client_buffer *buffer = allocate_one(struct client_buffer);
    *buffer = (struct client_buffer){.handle = ++connection->last_handle,
                                     .file = descriptor_hold(file),
                                     .is_file = is_file,
                                     .size = (int64_t)size};
    registry_add(&connection->buffers, buffer->handle, buffer);
    return buffer;
}

void handles_remove_buffer(struct connection *connection, struct client_buffer *buffer)
{
    account_add(&connection->account, RESOURCE_HANDLES, -1);
    account_add(&connection->account, RESOURCE_BUFFER_BYTES, -buffer->size);
    descriptor_release(buffer->file);
    free(registry_remove(&connection->buffers, buffer->handle));
}

void handles_sweep(struct connection *connection, int64_t serial)
{
    for (int i = connection->buffers.count - 1; i >= 0; i--) {
        struct client_buffer *buffer = registry_at(&connection->buffers, i);
        if (buffer->state == HANDLE_CLOSED && buffer->closed_at < serial)
            handles_remove_buffer(connection, buffer);
    }
}

static struct held_weights *weights_hold(const msgpack_object *compiled, struct descriptor *file)
{
    struct held_weights *weights;
    LIST_FOREACH (weights, &held, entry)
        if (string_is(map_get(compiled, "weights"), weights->digest.hex))
            break;
    if (!weights) {
        weights = allocate_one(struct held_weights);
        as_string(map_get(compiled, "weights"), weights->digest.hex, sizeof weights->digest.hex);
        weights->file = descriptor_hold(file);
        weights->bytes = map_int(compiled, "weight_bytes", 0);
        LIST_INSERT_HEAD(&held, weights, entry);
    }
    // A connection and its user pay for each use of the weights, and the daemon for the first.
    if (weights->graphs++ > 0)
        account_add(&service.account, RESOURCE_DEVICE_BYTES, -weights->bytes);
    return weights;
}

static void weights_let_go(struct held_weights *weights)
{
    if (--weights->graphs > 0) {
        account_add(&service.account, RESOURCE_DEVICE_BYTES, weights->bytes);
        return;
    }
    LIST_REMOVE(weights, entry);
    descriptor_release(weights->file);
    free(weights);
}

static int64_t lowest_free_slot(void)
{
    int slot = 0;
    while (slot < slots.count && slots.entries[slot].number == slot)
        slot++;
    return slot;
}

struct loaded_graph *handles_add_graph(struct connection *connection,
                                       const msgpack_object *compiled, struct cargo files,
                                       struct error *error)
{
    if (slots.count == LEDGER_GRAPHS) {
        fail(error, ERROR_LIMIT_EXCEEDED, "the daemon holds %d graphs already", LEDGER_GRAPHS);
        return NULL;
    }
    struct held_weights *weights = weights_hold(compiled, files.second);
    int64_t private_bytes = map_int(compiled, "private_bytes", 0);
    if (!account_fits(&connection->account, RESOURCE_HANDLES, 1, error) ||
        !account_take(&connection->account, RESOURCE_DEVICE_BYTES, private_bytes + weights->bytes,
                      error)) {
        weights_let_go(weights);
        return NULL;
    }
    account_add(&connection->account, RESOURCE_HANDLES, 1);
    struct loaded_graph *graph = allocate_one(struct loaded_graph);
    *graph = (struct loaded_graph){.connection = connection,
                                   .handle = ++connection->last_handle,
                                   .serial = ++service.serial,
                                   .slot = lowest_free_slot(),
                                   .executable = descriptor_hold(files.first),
                                   .weights = weights,
                                   .private_bytes = private_bytes};
    as_string(map_get(compiled, "hash"), graph->hash.hex, sizeof graph->hash.hex);
    registry_add(&connection->graphs, graph->handle, graph);
    registry_add(&slots, graph->slot, graph);
    return graph;
}

void handles_remove_graph(struct connection *connection, struct loaded_graph *graph)
{
    account_add(&connection->account, RESOURCE_HANDLES, -1);
    account_add(&connection->account, RESOURCE_DEVICE_BYTES,
                -(graph->private_bytes + graph->weights->bytes));
    on_remove_graph(graph);
    weights_let_go(graph->weights);
    free(graph->history.failure);
    descriptor_release(graph->executable);
    message_free(&graph->result);
    registry_remove(&slots, graph->slot);
    free(registry_remove(&connection->graphs, graph->handle));
}

struct cargo handles_describe_buffer(const struct client_buffer *buffer, struct message *order)
{
    put_int(order, "handle", buffer->handle);
    if (!buffer->is_file)
        put_int(order, "size", buffer->size);
    return (struct cargo){buffer->file, NULL};
}

void handles_remove_all(struct connection *connection)
{
    while (connection->graphs.count)
        handles_remove_graph(connection, registry_last(&connection->graphs));
    while (connection->buffers.count)
        handles_remove_buffer(connection, registry_last(&connection->buffers));
    registry_free(&connection->graphs);
    registry_free(&connection->buffers);
}
