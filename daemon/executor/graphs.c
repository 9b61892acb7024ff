// Graphs: each is known by its ports as soon as it is ordered, and installed by a job of its own.
//
// One whose binaries the driver cannot use is reported "stale", and waits for the front to have it
// rebuilt and to order it again.
#include "base/util.h"
#include "daemon/closer.h"
#include "daemon/executor/executor.h"
#include "daemon/memory.h"

struct install {
    struct job job;
    struct executor *executor;
    struct installed_graph *graph;
    int executable_fd;
    struct segment_files segments;
    struct weight_place *weights;
    bool was_rebuilt, is_retry;
    struct instance *instance;
    struct error error;
};

static void tell_of(struct executor *executor, const char *op, const struct installed_graph *graph)
{
    op_start(&executor->message, op);
    put_int(&executor->message, "serial", graph->serial);
    put_bool(&executor->message, "wanted", graph->is_wanted);
    role_send(&executor->message, NULL, 0);
}

void graph_want(struct executor *executor, struct installed_graph *graph)
{
    if (graph->is_wanted || graph_is_settled(graph))
        return;
    graph->is_wanted = true;
    if (graph->install)
        graph->install->is_background = false;
    else
        tell_of(executor, "wanted", graph);
}

// A load that fails leaves no handle. A graph that cannot be restored keeps one, to say why.
static void answer_load(struct executor *executor, struct installed_graph *graph)
{
    int64_t call = graph->load_call;
    if (!call || !graph_is_settled(graph))
        return;
    graph->load_call = 0;
    answer_call(executor, call, graph->failure);
    struct session *session = registry_find(&executor->sessions, graph->identity.connection);
    if (session && graph->failure)
        session_unload(session, graph->handle, 0);
}

static void set_failure(struct installed_graph *graph, const struct error *error)
{
    graph->failure = allocate_one(struct error);
    *graph->failure = *error;
}

static void close_files(struct install *install)
{
    close_later(install->executable_fd);
    segment_files_close(&install->segments);
    free(install->weights);
}

static void do_install(struct job *job)
{
    struct install *install = (struct install *)job;
    install->instance = instance_install(install->executor->device, install->executable_fd,
                                         install->weights, &job->record->progress, &install->error);
    close_files(install);
}

static void finish_install(struct job *job)
{
    struct install *install = (struct install *)job;
    struct executor *executor = install->executor;
    struct installed_graph *graph = install->graph;
    enum error_code code = install->instance ? ERROR_NONE : install->error.code;
    graph->install = NULL;
    graph->instance = install->instance;
    if (code == ERROR_DEVICE_LOST) {
        fail_in(&install->error, "the executor could not install a graph");
        executor_give_up(executor, &install->error, graph->serial);
    }
    if (code == ERROR_COMPILE_FAILED && !install->was_rebuilt)
        tell_of(executor, "stale", graph);
    else if (code != ERROR_NONE)
        set_failure(graph, &install->error);
    else if (install->is_retry)
        tell_of(executor, "installed", graph);
    answer_load(executor, graph);
    let_go_of_graph(executor, graph);
    free(install);
}

static void start_install(struct executor *executor, struct installed_graph *graph,
                          const msgpack_object *order, int executable_fd,
                          struct weight_place *weights)
{
    struct install *install = allocate_one(struct install);
    install->job = (struct job){.work = do_install,
                                .finish = finish_install,
                                .uid = graph->identity.uid,
                                .graph = graph->serial,
                                .is_background = !graph->is_wanted};
    as_bool(map_get(order, "apart"), &install->job.is_suspect);
    as_bool(map_get(order, "rebuilt"), &install->was_rebuilt);
    as_bool(map_get(order, "retry"), &install->is_retry);
    install->executor = executor;
    install->graph = graph;
    install->executable_fd = executable_fd;
    install->weights = weights;
    install->segments = executor->segments;
    executor->segments = (struct segment_files){0};
    graph->install = &install->job;
    graph->lease.holders++;
    executor_add_job(executor, &install->job);
}

void graph_install(struct executor *executor, const msgpack_object *order,
                   struct passed_fds *passed)
{
    struct installed_graph *graph = registry_find(&executor->graphs, map_int(order, "serial", 0));
    struct weight_place *weights =
        graph && passed->count == 1
            ? segment_files_place(&executor->segments, map_get(order, "weights"))
            : NULL;
    if (weights) {
        start_install(executor, graph, order, passed->fds[--passed->count], weights);
        return;
    }
    segment_files_close(&executor->segments);
    if (!graph)
        return;
    struct error error;
    if (map_get(order, "error"))
        error_from_map(map_get(order, "error"), &error);
    else
        out_of_descriptors(&error);
    set_failure(graph, &error);
    answer_load(executor, graph);
    runs_review(executor);
}

static void read_ports(struct installed_graph *graph, const msgpack_object *order)
{
    const msgpack_object_array *inputs = &map_get(order, "inputs")->via.array;
    const msgpack_object_array *outputs = &map_get(order, "outputs")->via.array;
    uint32_t count = inputs->size + outputs->size;
    struct plan_port *ports = arena_new(&graph->memory, struct plan_port, count);
    for (uint32_t i = 0; i < count; i++) {
        const msgpack_object *port =
            i < inputs->size ? &inputs->ptr[i] : &outputs->ptr[i - inputs->size];
        const msgpack_object_str *name = &map_get(port, "name")->via.str;
        const msgpack_object_str *dtype = &map_get(port, "dtype")->via.str;
        ports[i].name = arena_string(&graph->memory, name->ptr, name->size);
        dtype_from_name(arena_string(&graph->memory, dtype->ptr, dtype->size), &ports[i].dtype);
        ports[i].bytes = map_int(port, "bytes", 0);
    }
    index_ports(graph, ports, (int)inputs->size, (int)outputs->size);
}

void session_add_graph(struct session *session, const msgpack_object *order)
{
    struct executor *executor = session->executor;
    struct installed_graph *graph = allocate_one(struct installed_graph);
    graph->lease = (struct lease){.holders = 1, .uid = session->tenant->uid};
    graph->handle = map_int(order, "handle", 0);
    graph->serial = map_int(order, "serial", 0);
    graph->identity = (struct suspect){.connection = session->number, .uid = session->tenant->uid};
    as_string(map_get(order, "hash"), graph->identity.hash.hex, sizeof graph->identity.hash.hex);
    graph->counters = &executor->ledger->graphs[map_int(order, "slot", 0)];
    if (map_int(order, "new", 0)) {
        graph->counters->runs = graph->counters->device_ns = 0;
        graph->apart_until_ns = monotonic_ns(); // or each load could hold the jobs up again
    }
    as_bool(map_get(order, "suspected"), &graph->is_suspected);
    graph->refused_until_ns = map_int(order, "refused_until", 0);
    read_ports(graph, order);
    registry_add(&session->graphs, graph->handle, graph);
    registry_add(&executor->graphs, graph->serial, graph);
}

void session_await_graph(struct session *session, int64_t handle, int64_t call)
{
    struct installed_graph *graph = registry_find(&session->graphs, handle);
    graph->load_call = call;
    graph_want(session->executor, graph);
    answer_load(session->executor, graph);
}

static void free_graph(struct job *job)
{
    struct installed_graph *graph = (struct installed_graph *)job;
    instance_release(graph->instance);
    for (struct run *run; (run = graph->spare);) {
        graph->spare = run->next_spare;
        free(run->tensors);
        free(run->bindings);
        free(run);
    }
    arena_free(&graph->memory);
    free(graph->ports);
    free(graph->failure);
}

void let_go_of_graph(struct executor *executor, struct installed_graph *graph)
{
    if (lease_let_go(executor, &graph->lease, free_graph))
        registry_remove(&executor->graphs, graph->serial);
}

// An install that has not begun is needless once only it and the handle hold the graph.
static void drop_needless_install(struct installed_graph *graph)
{
    struct install *install = (struct install *)graph->install;
    if (!install || graph->lease.holders > 2 || !job_withdraw(&install->job))
        return;
    close_files(install);
    free(install);
    graph->install = NULL;
    graph->lease.holders--;
}

void session_unload(struct session *session, int64_t handle, int64_t call)
{
    struct installed_graph *graph = registry_remove(&session->graphs, handle);
    if (!graph) {
        answer_call(session->executor, call, NULL);
        return;
    }
    graph->lease.call = call;
    drop_needless_install(graph);
    let_go_of_graph(session->executor, graph);
}
