#include "daemon/executor/plans.h"

#include "daemon/executor/queued_run.h"
#include "daemon/memory.h"

void plan_report(struct executor *executor, const char *op, const struct installed_plan *plan)
{
    op_start(&executor->message, op);
    put_int(&executor->message, "serial", plan->serial);
    put_bool(&executor->message, "wanted", plan->is_wanted);
    role_send(&executor->message, NULL, 0);
}

void plan_want(struct executor *executor, struct installed_plan *plan)
{
    if (plan->is_wanted || plan_is_settled(plan))
        return;
    plan->is_wanted = true;
    if (plan->install)
        plan->install->is_background = false;
    else
        plan_report(executor, "wanted", plan);
}

struct installed_plan *plans_find_or_add(struct installed_graph *graph, int64_t serial)
{
    struct installed_plan *plan = &graph->first;
    while (plan->serial != serial && plan->next)
        plan = plan->next;
    if (plan->serial == serial)
        return plan;
    plan->next = allocate_one(struct installed_plan);
    *plan->next = (struct installed_plan){.graph = graph, .serial = serial, .used = ++graph->uses};
    return plan->next;
}

void plan_free(struct installed_plan *plan)
{
    instance_release(plan->instance);
    free(plan->failure);
}

struct drop {
    struct job job;
    struct executor *executor;
    struct installed_plan *plan;
};

static void do_drop(struct job *job)
{
    plan_free(((struct drop *)job)->plan);
}

static void finish_drop(struct job *job)
{
    struct drop *drop = (struct drop *)job;
    plan_report(drop->executor, "dropped", drop->plan);
    graph_let_go(drop->executor, drop->plan->graph);
    free(drop->plan);
    free(drop);
}

void plan_drop(struct executor *executor, struct installed_plan *plan)
{
    struct installed_graph *graph = plan->graph;
    struct installed_plan *before = &graph->first;
    while (before->next != plan)
        before = before->next;
    before->next = plan->next;
    struct drop *drop = allocate_one(struct drop);
    *drop = (struct drop){
        {.work = do_drop, .finish = finish_drop, .uid = graph->lease.uid}, executor, plan};
    graph->lease.holders++;
    executor_add_job(executor, &drop->job);
}

// Neither the newest, which a run waits for, nor one that is on the device.
static struct installed_plan *least_recent(const struct installed_graph *graph)
{
    struct installed_plan *found = NULL;
    for (struct installed_plan *plan = graph->first.next; plan && plan->next; plan = plan->next)
        if (plan_is_settled(plan) &&
            !(graph->started && graph->started->instance == plan->instance) &&
            (!found || plan->used < found->used))
            found = plan;
    return found;
}

void plans_trim(struct executor *executor, struct installed_graph *graph)
{
    int64_t excess = -executor->config.plans;
    for (const struct installed_plan *plan = &graph->first; plan; plan = plan->next)
        excess++;
    for (struct installed_plan *plan; excess-- > 0 && (plan = least_recent(graph));)
        plan_drop(executor, plan);
}
