#include "daemon/executor/graphs.h"

#include "base/util.h"
#include "daemon/executor/installs.h"
#include "daemon/executor/plan_choice.h"
#include "daemon/executor/plans.h"
#include "daemon/memory.h"

static void read_ports(struct executor *executor, struct installed_graph *graph,
                       const msgpack_object *order)
{
    struct ports ports = graph->ports = ports_read(&graph->memory, map_get(order, "result"));
    int count = ports.count + ports.states;
    graph->bindings = arena_new(&graph->memory, struct binding, (size_t)count);
    graph->planes = arena_alloc(&graph->memory, (size_t)ports.inputs, sizeof *graph->planes);
    run_recycle(run_take(graph));
    if (!map_int(order, "grows", 0))
        return;
    graph->workspace = workspace_create(executor->device, count);
    graph->shapes = arena_new(&graph->memory, struct shape, (size_t)ports.inputs);
    graph->state_shapes = arena_new(&graph->memory, struct shape, (size_t)ports.inputs);
}

static void free_graph(struct job *job)
{
    struct installed_graph *graph = (struct installed_graph *)job;
    for (struct installed_plan *plan; (plan = graph->first.next); free(plan)) {
        graph->first.next = plan->next;
        plan_free(plan);
        job->record->progress++;
    }
    plan_free(&graph->first);
    refusals_free(graph->asked);
    refusals_free(graph->refusals);
    workspace_release(graph->workspace);
    run_free_spares(graph);
    arena_free(&graph->memory);
}

void session_add_graph(struct session *session, const msgpack_object *order)
{
    struct executor *executor = session->executor;
    struct installed_graph *graph = allocate_one(struct installed_graph);
    graph->lease = lease_for(session->tenant->uid, free_graph);
    graph->handle = map_int(order, "handle", 0);
    graph->first = (struct installed_plan){.graph = graph, .serial = map_int(order, "serial", 0)};
    graph->identity = (struct suspect){.connection = session->number, .uid = session->tenant->uid};
    as_string(map_get(order, "hash"), graph->identity.hash.hex, sizeof graph->identity.hash.hex);
    graph->counters = &executor->ledger->graphs[map_int(order, "slot", 0)];
    read_ports(executor, graph, order);
    if (map_int(order, "new", 0)) {
        graph->counters->runs = graph->counters->device_ns = 0;
        graph->apart_until_ns = monotonic_ns(); // or each load could hold the jobs up again
    } else if (graph->ports.states) {
        graph->state = STATE_LOST;
    }
    as_bool(map_get(order, "suspected"), &graph->is_suspected);
    as_bool(map_get(order, "planning"), &graph->is_planning);
    graph->alone_until_ns = map_int(order, "alone_until", 0);
    graph->refused_until_ns = map_int(order, "refused_until", 0);
    registry_add(&session->graphs, graph->handle, graph);
    registry_add(&executor->graphs, graph->first.serial, graph);
}

void session_await_graph(struct session *session, int64_t handle, int64_t call)
{
    struct installed_graph *graph = registry_find(&session->graphs, handle);
    graph->load_call = call;
    plan_want(session->executor, &graph->first);
    graph_answer_load(session->executor, graph);
}

void session_unload(struct session *session, int64_t handle, int64_t call)
{
    struct installed_graph *graph = registry_remove(&session->graphs, handle);
    if (!graph) {
        answer_call(session->executor, call, NULL);
        return;
    }
    graph->lease.call = call;
    installs_withdraw(graph);
    graph_let_go(session->executor, graph);
}
