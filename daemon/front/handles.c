#include "daemon/front/handles.h"

#include "base/pages.h"
#include "daemon/dma_buf.h"
#include "daemon/front/service.h"
#include "daemon/role.h"
#include "proto/memfd.h"
#include "proto/tree.h"

#include <string.h>

static struct registry slots, plans;
static struct registry parting; // holdings, by the serial of a connection that has closed
static void (*on_remove_plan)(const struct loaded_plan *plan);

void handles_init(void (*on_remove)(const struct loaded_plan *plan))
{
    on_remove_plan = on_remove;
}

const struct registry *handles_all_graphs(void)
{
    return &slots;
}

const struct registry *handles_all_plans(void)
{
    return &plans;
}

// A model may have a file for each of its tensors, more than a connection has handles.
static struct account *payer_for(struct connection *connection, bool is_file)
{
    return is_file ? &connection->user->account : &connection->account;
}

static enum resource resource_of(const struct client_buffer *buffer)
{
    return buffer->file ? RESOURCE_BUFFER_BYTES : RESOURCE_DEVICE_BYTES;
}

static int64_t cost_of(const struct client_buffer *buffer)
{
    return buffer->file ? buffer->size : whole_pages(buffer->size);
}

static struct client_buffer *add_buffer(struct connection *connection, struct client_buffer draft,
                                        struct error *error)
{
    if (!account_fits(payer_for(connection, draft.is_file), RESOURCE_HANDLES, 1, error) ||
        !account_take(&connection->account, resource_of(&draft), cost_of(&draft), error))
        return NULL;
    account_add(payer_for(connection, draft.is_file), RESOURCE_HANDLES, 1);
    struct client_buffer *buffer = allocate_one(struct client_buffer);
    *buffer = draft;
    buffer->handle = ++connection->last_handle;
    descriptor_hold(buffer->file);
    registry_add(&connection->buffers, buffer->handle, buffer);
    return buffer;
}

struct client_buffer *handles_add_buffer(struct connection *connection, struct descriptor *file,
                                         bool is_file, struct error *error)
{
    size_t size = 0;
    struct client_buffer draft = {
        .file = file, .is_file = is_file, .is_dma_buf = is_dma_buf(file->fd)};
    if (!is_file && !(draft.is_dma_buf ? dma_buf_size : memfd_check)(file->fd, &size, error))
        return NULL;
    draft.size = (int64_t)size;
    return add_buffer(connection, draft, error);
}

struct client_buffer *handles_add_device_buffer(struct connection *connection, int64_t size,
                                                struct error *error)
{
    return add_buffer(connection, (struct client_buffer){.size = size}, error);
}

void handles_remove_buffer(struct connection *connection, struct client_buffer *buffer)
{
    account_add(payer_for(connection, buffer->is_file), RESOURCE_HANDLES, -1);
    account_add(&connection->account, resource_of(buffer), -cost_of(buffer));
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

static void hold_all_weights(struct holding *holding, const struct loaded_graph *graph)
{
    for (int i = 0; i < graph->plans.count; i++)
        store_hold_all(holding, &((struct loaded_plan *)registry_at(&graph->plans, i))->weights);
}

static void count_plan_bytes(struct loaded_graph *graph)
{
    struct holding all = {0};
    hold_all_weights(&all, graph);
    graph->plan_bytes = store_bytes_in(&all);
    store_let_go(&all);
    for (int i = 0; i < graph->plans.count; i++)
        graph->plan_bytes += ((struct loaded_plan *)registry_at(&graph->plans, i))->own_bytes;
}

// A fixed plan reserves its own workspace. Others share one, but are many, and the first holds the
// whole document.
static int64_t own_bytes_of(const struct loaded_graph *graph, const msgpack_object *compiled,
                            const struct descriptor *executable)
{
    struct stat status;
    if (!graph->grows)
        return map_int(compiled, "private_bytes", 0);
    return executable && fstat(executable->fd, &status) == 0 ? status.st_size : 0;
}

struct loaded_plan *handles_add_plan(struct loaded_graph *graph, const msgpack_object *compiled,
                                     struct descriptor *executable, struct error *error)
{
    struct holding weights = {0};
    int64_t serial = ++service.serial, own_bytes = own_bytes_of(graph, compiled, executable);
    if (!(executable ? descriptor_fits(executable->fd, error) : out_of_descriptors(error)) ||
        !hold_weights(&weights, compiled, error) ||
        !store_charge(&weights, &graph->connection->account, own_bytes, error)) {
        store_let_go(&weights);
        return NULL;
    }
    struct loaded_plan *plan = allocate_one(struct loaded_plan);
    *plan = (struct loaded_plan){graph, serial, .executable = descriptor_hold(executable),
                                 .own_bytes = own_bytes, .weights = weights};
    as_string(map_get(compiled, "request"), plan->request_key.hex, sizeof plan->request_key.hex);
    registry_add(&graph->plans, serial, plan);
    registry_add(&plans, serial, plan);
    count_plan_bytes(graph);
    return plan;
}

void handles_remove_plan(struct loaded_plan *plan)
{
    struct loaded_graph *graph = plan->graph;
    store_refund(&plan->weights, &graph->connection->account, plan->own_bytes);
    on_remove_plan(plan);
    store_let_go(&plan->weights);
    free(plan->history.failure);
    descriptor_release(plan->executable);
    registry_remove(&plans, plan->serial);
    free(registry_remove(&graph->plans, plan->serial));
    count_plan_bytes(graph);
}

struct loaded_graph *handles_add_graph(struct connection *connection,
                                       const msgpack_object *compiled,
                                       struct descriptor *executable, struct error *error)
{
    if (slots.count == LEDGER_GRAPHS) {
        fail(error, ERROR_LIMIT_EXCEEDED, "the daemon holds %d graphs already", LEDGER_GRAPHS);
        return NULL;
    }
    const msgpack_object *result = map_get(compiled, "result");
    struct loaded_graph *graph = allocate_one(struct loaded_graph);
    graph->connection = connection;
    graph->has_state = tree_count(map_get(result, "state")) > 0;
    graph->grows = graph->has_state || map_int(compiled, "grows", 0);
    if (!account_fits(&connection->account, RESOURCE_HANDLES, 1, error) ||
        !handles_add_plan(graph, compiled, executable, error)) {
        free(graph);
        return NULL;
    }
    account_add(&connection->account, RESOURCE_HANDLES, 1);
    graph->handle = ++connection->last_handle;
    graph->slot = lowest_free_slot();
    as_string(map_get(compiled, "hash"), graph->hash.hex, sizeof graph->hash.hex);
    registry_add(&connection->graphs, graph->handle, graph);
    registry_add(&slots, graph->slot, graph);
    return graph;
}

void handles_remove_graph(struct connection *connection, struct loaded_graph *graph)
{
    account_add(&connection->account, RESOURCE_HANDLES, -1);
    handles_hold(graph, 0);
    while (graph->plans.count)
        handles_remove_plan(registry_last(&graph->plans));
    registry_free(&graph->plans);
    message_free(&graph->result);
    registry_remove(&slots, graph->slot);
    free(registry_remove(&connection->graphs, graph->handle));
}

void handles_hold(struct loaded_graph *graph, int64_t bytes)
{
    account_add(&graph->connection->account, RESOURCE_DEVICE_BYTES, bytes - graph->workspace_bytes);
    graph->workspace_bytes = bytes;
}

bool handles_reserve(struct loaded_graph *graph, int64_t bytes, struct error *error)
{
    int64_t more = bytes - graph->workspace_bytes;
    if (more > 0 && !account_fits(&graph->connection->account, RESOURCE_DEVICE_BYTES, more, error))
        return false;
    handles_hold(graph, bytes);
    return true;
}

struct cargo handles_describe_buffer(const struct client_buffer *buffer, struct message *order)
{
    put_int(order, "handle", buffer->handle);
    if (!buffer->is_file)
        put_int(order, "size", buffer->size);
    put_int(order, "dma_buf", buffer->is_dma_buf);
    return (struct cargo){buffer->file, NULL};
}

void handles_keep_weights(const struct connection *connection)
{
    struct holding *weights = allocate_one(struct holding);
    for (int i = 0; i < connection->graphs.count; i++)
        hold_all_weights(weights, registry_at(&connection->graphs, i));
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
    for (int i = 0; i < slots.count; i++)
        handles_hold(registry_at(&slots, i), 0);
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
