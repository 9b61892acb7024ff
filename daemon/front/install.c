#include "daemon/front/install.h"

#include "daemon/front/calls.h"
#include "daemon/front/placement.h"
#include "daemon/front/service.h"
#include "daemon/front/strikes.h"
#include "daemon/front/supervisor.h"
#include "daemon/log.h"
#include "daemon/role.h"

struct loaded_plan *install_find(int64_t serial)
{
    return registry_find(handles_all_plans(), serial);
}

// With its ports, so that runs can be checked and queued before it is installed.
static void send_graph(const struct loaded_graph *graph)
{
    struct message *order = &service.message;
    int64_t uid = graph->connection->user->uid;
    struct decoded result = {0};
    message_decode(&graph->result, &result);
    order_start(order, "graph", graph->connection);
    put_int(order, "handle", graph->handle);
    put_int(order, "serial", first_plan(graph)->serial);
    put_int(order, "slot", graph->slot);
    put_int(order, "new", graph->state == HANDLE_NEW);
    put_string(order, "hash", graph->hash.hex);
    put_bool(order, "suspected", strikes_exist(uid, &graph->hash));
    put_int(order, "alone_until", strikes_isolation(uid, &graph->hash));
    put_int(order, "refused_until", strikes_refusal(uid, &graph->hash));
    put_int(order, "grows", graph->grows);
    put_bool(order, "planning", graph->is_planning);
    put_object(order, "result", &result.root);
    supervisor_send(order, NO_CARGO);
    decoded_free(&result);
}

// Each segment goes ahead of the order, which names them by their serials.
static void send_segments(const struct loaded_plan *plan)
{
    struct registry sent = {0};
    for (int i = 0; i < plan->weights.count; i++) {
        struct segment *segment = plan->weights.weights[i]->segment;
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

static void send_install(struct loaded_plan *plan, bool was_rebuilt, const struct error *failure)
{
    struct message *order = &service.message;
    plan->history.is_stale = false;
    if (!failure)
        send_segments(plan);
    op_start(order, "install");
    put_int(order, "graph", first_plan(plan->graph)->serial);
    put_int(order, "serial", plan->serial);
    put_bool(order, "rebuilt", was_rebuilt);
    put_bool(order, "retry", plan->history.deaths > 0);
    put_bool(order, "apart", plan->history.had_company);
    put_places(order, &plan->weights);
    if (failure)
        open_error(order, failure);
    supervisor_send(order, failure ? NO_CARGO : (struct cargo){plan->executable, NULL});
}

static void install_order(struct loaded_graph *graph)
{
    send_graph(graph);
    for (int i = 0; i < graph->plans.count; i++) {
        struct loaded_plan *plan = registry_at(&graph->plans, i);
        send_install(plan, false, plan->history.failure);
    }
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
        order_start(order, buffer->file ? "attach" : "allocate", connection);
        supervisor_send(order, handles_describe_buffer(buffer, order));
    }
    for (int i = 0; i < connection->graphs.count; i++)
        install_order(registry_at(&connection->graphs, i));
}

struct loaded_plan *install_on_news(const msgpack_object *news, bool *is_wanted)
{
    const msgpack_object *op = map_get(news, "op");
    struct loaded_plan *plan = install_find(map_int(news, "serial", 0));
    if (!plan)
        return NULL;
    if (string_is(op, "dropped")) {
        handles_remove_plan(plan);
        return NULL;
    }
    if (string_is(op, "installed")) {
        plan->history.deaths = 0;
        plan->history.had_company = false;
        return NULL;
    }
    as_bool(map_get(news, "wanted"), is_wanted);
    plan->history.is_stale |= string_is(op, "stale");
    if (plan->history.is_stale && service.stopping) {
        struct error error;
        daemon_is_stopping(&error);
        send_install(plan, false, &error);
    }
    return plan->history.is_stale ? plan : NULL;
}

// An executor that has come meanwhile finds out for itself whether the plan is stale.
void install_on_rebuilt(struct loaded_plan *plan, int64_t generation, struct descriptor *executable,
                        const struct error *error)
{
    if (executable) {
        descriptor_release(plan->executable);
        plan->executable = descriptor_hold(executable);
    }
    if (plan->history.is_stale)
        send_install(plan, generation == executor_generation(), error);
}

static void count_compiled(const struct loaded_graph *graph, const char *deed,
                           const msgpack_object *result)
{
    int64_t compiled = map_int(result, "compiled", 0);
    service.counters.compiled += compiled;
    if (compiled)
        log_line(LOG_INFO, "uid %lld %s \"%s\" (%.12s), compiling %lld kernels",
                 (long long)graph->connection->user->uid, deed, graph->options.label,
                 graph->hash.hex, (long long)compiled);
}

void install_end_planning(struct loaded_graph *graph, const struct error *error)
{
    graph->is_planning = false;
    op_start(&service.message, "planned");
    put_int(&service.message, "serial", first_plan(graph)->serial);
    if (error)
        open_error(&service.message, error);
    supervisor_send(&service.message, NO_CARGO);
}

bool install_late_plan(struct loaded_graph *graph, const msgpack_object *compiled,
                       struct descriptor *executable, struct error *error)
{
    struct loaded_plan *plan = handles_add_plan(graph, compiled, executable, error);
    if (!plan)
        return false;
    service.counters.late_plans++;
    count_compiled(graph, "got a further plan for", map_get(compiled, "result"));
    send_install(plan, false, NULL);
    install_end_planning(graph, NULL);
    return true;
}

static void reply_loaded(const struct ticket *ticket, struct loaded_graph *graph)
{
    struct counters *counters = &service.counters;
    struct decoded result = {0};
    message_decode(&graph->result, &result);
    bool hit = string_is(map_get(&result.root, "cache"), "hit");
    counters->loads++;
    counters->cache_hits += hit;
    counters->cache_misses += !hit;
    count_compiled(graph, "loaded", &result.root);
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
    struct loaded_graph *graph = handles_add_graph(ticket->connection, compiled, executable, error);
    if (!graph)
        return false;
    placement_note_load(options);
    graph->options = *options;
    graph->options.pin = false;
    graph->options.tune_seconds = 0;
    message_start(&graph->result);
    put_int(&graph->result, "graph", graph->handle);
    put_entries(&graph->result, map_get(compiled, "result"));
    message_complete(&graph->result);
    install_order(graph);
    struct call *call = call_new(ticket, "await");
    put_int(&call->order, "handle", graph->handle);
    call->subject = graph;
    call->on_answer = answer_install;
    call_submit(call, NO_CARGO);
    return true;
}
