#include "daemon/front/handles.h"

#include "daemon/front/service.h"
#include "daemon/role.h"
#include "proto/memfd.h"

#include <string.h>

static struct registry slots;
static struct registry parting; // holdings, by the serial of a connection that has closed
static void (*on_remove_graph)(const struct loaded_graph *graph);

void handles_init(void (*on_remove)(const struct loaded_graph *graph))
{
    on_remove_graph = on_remove;
}

const struct registry *handles_all_graphs(void)
{
    return &slots;
}

// A model may have a file for each of its tensors, more than a connection has handles.
static struct account *payer_for(struct connection *connection, bool is_file)
{
    return is_file ? &connection->user->account : &connection->account;
}

struct client_buffer *handles_add_buffer(struct connection *connection, struct descriptor *file,
                                         bool is_file, struct error *error)
{
    size_t size = 0;
    if ((!is_file && !memfd_check(file->fd, &size, error)) ||
        !account_fits(payer_for(connection, is_file), RESOURCE_HANDLES, 1, error) ||
        !account_take(&connection->account, RESOURCE_BUFFER_BYTES, (int64_t)size, error))
        return NULL;
    account_add(payer_for(connection, is_file), RESOURCE_HANDLES, 1);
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
    account_add(payer_for(connection, buffer->is_file), RESOURCE_HANDLES, -1);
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

// One is missing only where the front had no descriptor for its segment.
static bool hold_weights(struct holding *holding, const msgpack_object *compiled,
                         struct error *error)
{
    int count;
    struct packed_weight *weights = get_structs(compiled, "weights", sizeof *weights, &count);
    while (holding->count < count && store_hold(holding, &weights[holding->count].key))
        continue;
    free(weights);
    return holding->count == count || out_of_descriptors(error);
}

static int64_t lowest_free_slot(void)
{
    int slot = 0;
    while (slot < slots.count && slots.entries[slot].number == slot)
        slot++;
    return slot;
}

struct loaded_graph *handles_add_graph(struct connection *connection,
                                       const msgpack_object *compiled,
                                       struct descriptor *executable, struct error *error)
{
    if (slots.count == LEDGER_GRAPHS) {
        fail(error, ERROR_LIMIT_EXCEEDED, "the daemon holds %d graphs already", LEDGER_GRAPHS);
        return NULL;
    }
    struct holding weights = {0};
    int64_t private_bytes = map_int(compiled, "private_bytes", 0);
    if (!hold_weights(&weights, compiled, error) ||
        !account_fits(&connection->account, RESOURCE_HANDLES, 1, error) ||
        !store_charge(&weights, &connection->account, private_bytes, error)) {
        store_let_go(&weights);
        return NULL;
    }
    account_add(&connection->account, RESOURCE_HANDLES, 1);
    struct loaded_graph *graph = allocate_one(struct loaded_graph);
    *graph = (struct loaded_graph){.connection = connection,
                                   .handle = ++connection->last_handle,
                                   .serial = ++service.serial,
                                   .slot = lowest_free_slot(),
                                   .executable = descriptor_hold(executable),
                                   .weights = weights,
                                   .weight_bytes = map_int(compiled, "weight_bytes", 0),
                                   .private_bytes = private_bytes};
    as_string(map_get(compiled, "hash"), graph->hash.hex, sizeof graph->hash.hex);
    as_string(map_get(compiled, "request"), graph->request_key.hex, sizeof graph->request_key.hex);
    registry_add(&connection->graphs, graph->handle, graph);
    registry_add(&slots, graph->slot, graph);
    return graph;
}

void handles_remove_graph(struct connection *connection, struct loaded_graph *graph)
{
    account_add(&connection->account, RESOURCE_HANDLES, -1);
    store_refund(&graph->weights, &connection->account, graph->private_bytes);
    on_remove_graph(graph);
    store_let_go(&graph->weights);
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

void handles_keep_weights(const struct connection *connection)
{
    struct holding *weights = allocate_one(struct holding);
    for (int i = 0; i < connection->graphs.count; i++)
        store_hold_all(weights,
                       &((struct loaded_graph *)registry_at(&connection->graphs, i))->weights);
    registry_add(&parting, connection->serial, weights);
}

void handles_on_parted(int64_t serial)
{
    struct holding *weights = registry_remove(&parting, serial);
    if (weights)
        store_let_go(weights);
    free(weights);
}

void handles_on_executor_gone(void)
{
    while (parting.count)
        handles_on_parted(parting.entries[0].number);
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
