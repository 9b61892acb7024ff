#include "daemon/executor/installs.h"

#include "daemon/closer.h"
#include "daemon/executor/plans.h"
#include "daemon/memory.h"

struct install {
    struct job job;
    struct executor *executor;
    struct installed_plan *plan;
    int executable_fd;
    struct segment_files segments;
    struct weight_place *weights;
    bool was_rebuilt, is_retry;
    struct instance *instance;
    struct error error;
};

static void set_failure(struct installed_plan *plan, const struct error *error)
{
    plan->failure = allocate_one(struct error);
    *plan->failure = *error;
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
    struct workspace *workspace = install->plan->graph->workspace;
    _Atomic int64_t *progress = &job->record->progress;
    struct device *device = install->executor->device;
    if (!install->was_rebuilt && !executable_is_finished(device, install->executable_fd))
        fail(&install->error, ERROR_COMPILE_FAILED, "the driver's cache lacks its kernels");
    else if (workspace)
        install->instance = instance_install_in(workspace, install->executable_fd, install->weights,
                                                progress, &install->error);
    else
        install->instance = instance_install(device, install->executable_fd, install->weights,
                                             progress, &install->error);
    close_files(install);
}

static void finish_install(struct job *job)
{
    struct install *install = (struct install *)job;
    struct executor *executor = install->executor;
    struct installed_plan *plan = install->plan;
    struct installed_graph *graph = plan->graph;
    plan->install = NULL;
    plan->instance = install->instance;
    bool ok = plan->instance &&
              ports_match(&graph->ports, instance_plan(plan->instance), &install->error);
    enum error_code code = ok ? ERROR_NONE : install->error.code;
    if (code == ERROR_DEVICE_LOST) {
        fail_in(&install->error, "the executor could not install a graph");
        executor_give_up(executor, &install->error, plan->serial);
    }
    if (code == ERROR_COMPILE_FAILED && !install->was_rebuilt)
        plan_report(executor, "stale", plan);
    else if (code != ERROR_NONE)
        set_failure(plan, &install->error);
    else if (install->is_retry)
        plan_report(executor, "installed", plan);
    plans_trim(executor, graph);
    graph_answer_load(executor, graph);
    graph_let_go(executor, graph);
    free(install);
}

static void start_install(struct executor *executor, struct installed_plan *plan,
                          const msgpack_object *order, int executable_fd,
                          struct weight_place *weights)
{
    struct install *install = allocate_one(struct install);
    install->job = (struct job){.work = do_install,
                                .finish = finish_install,
                                .uid = plan->graph->identity.uid,
                                .graph = plan->serial,
                                .is_background = !plan->is_wanted};
    as_bool(map_get(order, "apart"), &install->job.is_suspect);
    as_bool(map_get(order, "rebuilt"), &install->was_rebuilt);
    as_bool(map_get(order, "retry"), &install->is_retry);
    install->executor = executor;
    install->plan = plan;
    install->executable_fd = executable_fd;
    install->weights = weights;
    install->segments = executor->segments;
    executor->segments = (struct segment_files){0};
    plan->install = &install->job;
    plan->graph->lease.holders++;
    executor_add_job(executor, &install->job);
}

void plan_install(struct executor *executor, const msgpack_object *order, struct passed_fds *passed)
{
    struct installed_graph *graph = registry_find(&executor->graphs, map_int(order, "graph", 0));
    struct installed_plan *plan =
        graph ? plans_find_or_add(graph, map_int(order, "serial", 0)) : NULL;
    struct weight_place *weights =
        plan && passed->count == 1
            ? segment_files_place(&executor->segments, map_get(order, "weights"))
            : NULL;
    if (weights) {
        start_install(executor, plan, order, passed->fds[--passed->count], weights);
        return;
    }
    segment_files_close(&executor->segments);
    if (!plan)
        return;
    struct error error;
    if (map_get(order, "error"))
        error_from_map(map_get(order, "error"), &error);
    else
        out_of_descriptors(&error);
    set_failure(plan, &error);
    graph_answer_load(executor, graph);
    review_soon(executor);
}

void installs_withdraw(struct installed_graph *graph)
{
    int others = graph->lease.holders - 1;
    for (struct installed_plan *plan = &graph->first; plan; plan = plan->next)
        others -= plan->install != NULL;
    if (others > 0)
        return;
    for (struct installed_plan *plan = &graph->first; plan; plan = plan->next) {
        struct install *install = (struct install *)plan->install;
        if (!install || !job_withdraw(&install->job))
            continue;
        close_files(install);
        free(install);
        plan->install = NULL;
        graph->lease.holders--;
    }
}
