#include "daemon/executor/refits.h"

#include "base/util.h"
#include "daemon/memory.h"

static void start_message(struct executor *executor, const char *op,
                          const struct installed_graph *graph)
{
    op_start(&executor->message, op);
    put_int(&executor->message, "serial", graph->first.serial);
}

static int64_t period_ns(const struct executor *executor)
{
    return executor->config.shrink_ms * 1000000;
}

static void wake_at(struct executor *executor, int64_t time_ns)
{
    executor->next_shrink_ns = earlier(executor->next_shrink_ns, time_ns);
}

void refit_watch(struct executor *executor, struct installed_graph *graph)
{
    if (!graph->refit.shrink_ns && workspace_has_slack(graph->workspace))
        graph->refit.shrink_ns = monotonic_ns() + period_ns(executor);
    wake_at(executor, graph->refit.shrink_ns);
}

static void begin_refit(struct installed_graph *graph, struct run *asker)
{
    graph->refit.is_underway = true;
    graph->refit.asker = asker;
    graph->lease.holders++;
}

static void end_refit(struct executor *executor, struct installed_graph *graph,
                      const struct error *error)
{
    struct run *asker = graph->refit.asker;
    graph->refit.is_underway = false;
    graph->refit.asker = NULL;
    if (error && asker)
        run_refuse_later(asker, error);
    refit_watch(executor, graph);
    graph_let_go(executor, graph);
}

struct refit_job {
    struct job job;
    struct executor *executor;
    struct installed_graph *graph;
    bool ok;
    struct error error;
};

static void do_refit(struct job *job)
{
    struct refit_job *refit = (struct refit_job *)job;
    refit->ok = workspace_refit(refit->graph->workspace, &refit->error);
}

static void finish_refit(struct job *job)
{
    struct refit_job *refit = (struct refit_job *)job;
    struct executor *executor = refit->executor;
    if (!refit->ok && refit->error.code == ERROR_DEVICE_LOST)
        executor_give_up(executor, &refit->error, 0);
    start_message(executor, "holds", refit->graph);
    put_int(&executor->message, "bytes", workspace_bytes(refit->graph->workspace));
    role_send(&executor->message, NULL, 0);
    end_refit(executor, refit->graph, refit->ok ? NULL : &refit->error);
    free(refit);
}

static void start_job(struct executor *executor, struct installed_graph *graph)
{
    struct refit_job *refit = allocate_one(struct refit_job);
    refit->job = (struct job){
        .work = do_refit, .finish = finish_refit, .lane = JOB_LANE_WRAP, .uid = graph->lease.uid};
    refit->executor = executor;
    refit->graph = graph;
    executor_add_job(executor, &refit->job);
}

void refit_grow(struct run *run)
{
    struct executor *executor = run->session->executor;
    struct workspace *workspace = run->graph->workspace;
    begin_refit(run->graph, run);
    start_message(executor, "reserve", run->graph);
    put_int(&executor->message, "ample", workspace_aim_high(workspace));
    put_int(&executor->message, "exact", workspace_aim_exactly(workspace));
    role_send(&executor->message, NULL, 0);
}

void refit_on_reserved(struct executor *executor, const msgpack_object *order)
{
    struct installed_graph *graph = registry_find(&executor->graphs, map_int(order, "serial", 0));
    if (map_get(order, "error")) {
        struct error error;
        error_from_map(map_get(order, "error"), &error);
        end_refit(executor, graph, &error);
        review_soon(executor);
        return;
    }
    if (map_int(order, "is_ample", 0))
        workspace_aim_high(graph->workspace);
    start_job(executor, graph);
}

void refit_shrink_if_due(struct executor *executor, struct installed_graph *graph, int64_t now_ns)
{
    struct refit *refit = &graph->refit;
    if (!refit->shrink_ns || now_ns < refit->shrink_ns || refit->is_underway || graph->started)
        return;
    refit->shrink_ns = 0;
    if (workspace_aim_lower(graph->workspace)) {
        begin_refit(graph, NULL);
        start_job(executor, graph);
    } else {
        refit_watch(executor, graph);
    }
}

// One that is busy now is looked at again before its next run.
void refits_review(struct executor *executor)
{
    int64_t now_ns = monotonic_ns();
    if (now_ns < executor->next_shrink_ns)
        return;
    executor->next_shrink_ns = 0;
    for (int i = 0; i < executor->graphs.count; i++) {
        struct installed_graph *graph = registry_at(&executor->graphs, i);
        refit_shrink_if_due(executor, graph, now_ns);
        int64_t due_ns = graph->refit.shrink_ns;
        wake_at(executor, due_ns && due_ns <= now_ns ? now_ns + period_ns(executor) : due_ns);
    }
}
