#include "daemon/front/install.h"

#include "daemon/front/calls.h"
#include "daemon/front/service.h"
#include "daemon/front/strikes.h"
#include "daemon/front/supervisor.h"
#include "daemon/log.h"
#include "daemon/role.h"

#include <stdio.h>

static void decode_result(const struct loaded_graph *graph, struct decoded *result)
{
    struct error error;
    if (!decode_map(result, message_body(&graph->result), message_body_size(&graph->result), 0,
                    &error))
        out_of_memory();
}

struct loaded_graph *install_find(int64_t serial)
{
    for (int i = 0; i < handles_all_graphs()->count; i++) {
        struct loaded_graph *graph = registry_at(handles_all_graphs(), i);
        if (graph->serial == serial)
            return graph;
    }
    return NULL;
}

// With its ports, so that runs can be checked and queued before it is installed.
static void send_graph(const struct loaded_graph *graph)
{
    struct message *order = &service.message;
    int64_t uid = graph->connection->user->uid;
    struct decoded result = {0};
    decode_result(graph, &result);
    order_start(order, "graph", graph->connection);
    put_int(order, "handle", graph->handle);
    put_int(order, "serial", graph->serial);
    put_int(order, "slot", graph->slot);
    put_int(order, "new", graph->state == HANDLE_NEW);
    put_string(order, "hash", graph->hash.hex);
    put_bool(order, "suspected", strikes_exist(uid, &graph->hash));
    put_int(order, "refused_until", strikes_refusal(uid, &graph->hash));
    put_object(order, "inputs", map_get(&result.root, "inputs"));
    put_object(order, "outputs", map_get(&result.root, "outputs"));
    supervisor_send(order, NO_CARGO);
    decoded_free(&result);
}

// Each segment goes ahead of the order, which names them by their serials.
static void send_segments(const struct loaded_graph *graph)
{
    struct registry sent = {0};
    for (int i = 0; i < graph->weights.count; i++) {
        struct segment *segment = graph->weights.weights[i]->segment;
        if (registry_find(&sent, segment->serial))
            continue;
        registry_add(&sent, segment->serial, segment);
        op_start(&service.message, "segment");
        put_int(&service.message, "serial", segment->serial);
        supervisor_send(&service.message, (struct cargo){segment->file, NULL});
    }
    registry_free(&sent);
}

static void put_places(struct message *order, const struct holding *holding)
{
    open_array(order, "weights");
    for (int i = 0; i < holding->count; i++) {
        open_map(order, NULL);
        put_int(order, "segment", holding->weights[i]->segment->serial);
        put_int(order, "offset", holding->weights[i]->offset);
        put_int(order, "bytes", holding->weights[i]->bytes);
        close_nested(order);
    }
    close_nested(order);
}

static void send_install(struct loaded_graph *graph, bool was_rebuilt, const struct error *failure)
{
    struct message *order = &service.message;
    graph->history.is_stale = false;
    if (!failure)
        send_segments(graph);
    op_start(order, "install");
    put_int(order, "serial", graph->serial);
    put_bool(order, "rebuilt", was_rebuilt);
    put_bool(order, "retry", graph->history.deaths > 0);
    put_bool(order, "apart", graph->history.had_company);
    put_places(order, &graph->weights);
    if (failure)
        open_error(order, failure);
    supervisor_send(order, failure ? NO_CARGO : (struct cargo){graph->executable, NULL});
}

static void install_order(struct loaded_graph *graph)
{
    send_graph(graph);
    send_install(graph, false, graph->history.failure);
}

static bool executor_had(enum handle_state state)
{
    return state == HANDLE_OPEN || state == HANDLE_CLOSING;
}

void install_restore(struct connection *connection)
{
    struct message *order = &service.message;
    for (int i = 0; i < connection->buffers.count; i++) {
        const struct client_buffer *buffer = registry_at(&connection->buffers, i);
        if (buffer->is_file || !executor_had(buffer->state))
            continue;
        order_start(order, "attach", connection);
        supervisor_send(order, handles_describe_buffer(buffer, order));
    }
    for (int i = 0; i < connection->graphs.count; i++)
        install_order(registry_at(&connection->graphs, i));
}

struct loaded_graph *install_on_news(const msgpack_object *news, bool *is_wanted)
{
    struct loaded_graph *graph = install_find(map_int(news, "serial", 0));
    if (!graph)
        return NULL;
    if (string_is(map_get(news, "op"), "installed")) {
        graph->history.deaths = 0;
        graph->history.had_company = false;
        return NULL;
    }
    as_bool(map_get(news, "wanted"), is_wanted);
    graph->history.is_stale |= string_is(map_get(news, "op"), "stale");
    if (graph->history.is_stale && service.stopping) {
        struct error error;
        daemon_is_stopping(&error);
        send_install(graph, false, &error);
    }
    return graph->history.is_stale ? graph : NULL;
}

// An executor that has come meanwhile finds out for itself whether the graph is stale.
void install_on_rebuilt(struct loaded_graph *graph, int64_t generation,
                        struct descriptor *executable, const struct error *error)
{
    if (executable) {
        descriptor_release(graph->executable);
        graph->executable = descriptor_hold(executable);
    }
    if (graph->history.is_stale)
        send_install(graph, generation == executor_generation(), error);
}

static void log_load(const struct connection *connection, const struct loaded_graph *graph,
                     int64_t compiled)
{
    log_line(LOG_INFO, "uid %lld loaded \"%s\" (%.12s), compiling %lld kernels",
             (long long)connection->user->uid, graph->label, graph->hash.hex, (long long)compiled);
}

static void reply_loaded(const struct ticket *ticket, struct loaded_graph *graph)
{
    struct counters *counters = &service.counters;
    struct decoded result = {0};
    decode_result(graph, &result);
    int64_t compiled = map_int(&result.root, "compiled", 0);
    bool hit = string_is(map_get(&result.root, "cache"), "hit");
    counters->loads++;
    counters->cache_hits += hit;
    counters->cache_misses += !hit;
    counters->compiled += compiled;
    if (compiled)
        log_load(ticket->connection, graph, compiled);
    ticket_answer(ticket, &result.root, NULL);
    decoded_free(&result);
}

static void answer_install(struct call *call, const msgpack_object *result,
                           const struct error *error)
{
    (void)result;
    struct loaded_graph *graph = call->subject;
    if (error) {
        service.counters.loads_failed++;
        handles_remove_graph(call->ticket.connection, graph);
        ticket_answer(&call->ticket, NULL, error);
        return;
    }
    graph->state = HANDLE_OPEN;
    reply_loaded(&call->ticket, graph);
}

bool install_submit(const struct ticket *ticket, const struct load_options *options,
                    const msgpack_object *compiled, struct descriptor *executable,
                    struct error *error)
{
    if (!executable)
        return out_of_descriptors(error);
    if (!descriptor_fits(executable->fd, error))
        return false;
    struct loaded_graph *graph = handles_add_graph(ticket->connection, compiled, executable, error);
    if (!graph)
        return false;
    snprintf(graph->label, sizeof graph->label, "%s", options->label);
    graph->is_plain = options->plain;
    message_start(&graph->result);
    put_int(&graph->result, "graph", graph->handle);
    put_entries(&graph->result, map_get(compiled, "result"));
    if (!message_finish(&graph->result))
        out_of_memory();
    install_order(graph);
    struct call *call = call_new(ticket, "await");
    put_int(&call->order, "handle", graph->handle);
    call->subject = graph;
    call->on_answer = answer_install;
    call_submit(call, NO_CARGO);
    return true;
}
