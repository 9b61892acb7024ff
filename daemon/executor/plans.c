// A graph's set of plans: choosing one for a run, asking for one that is missing, dropping the one
// that was used least recently. The first stays, since helpers make the others from it.
//
// A graph asks for one plan at a time. To its "lacks" the front answers "planned", with an error or
// after the plan's "install". The front holds a plan until it hears "dropped".
#include "daemon/executor/executor.h"
#include "daemon/memory.h"

#include <string.h>

// A plan may be dropped again, or the state move on, before the run that asked has its turn.
enum { MAX_ASKS = 4 };
enum { MAX_REFUSALS = 8 };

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
    let_go_of_graph(drop->executor, drop->plan->graph);
    free(drop->plan);
    free(drop);
}

static void drop_plan(struct executor *executor, struct installed_plan *plan)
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
        drop_plan(executor, plan);
}

void refusals_free(struct refusal *refusal)
{
    for (struct refusal *next; refusal; refusal = next) {
        next = refusal->next;
        free(refusal);
    }
}

static void note_sizes_asked(struct installed_graph *graph)
{
    size_t bytes = (size_t)graph->ports.inputs * sizeof *graph->shapes;
    graph->asked = allocate(1, sizeof *graph->asked + bytes);
    memcpy(graph->asked->shapes, graph->shapes, bytes);
}

// A refusal is kept, so that a repeat needs no helper. Other errors may pass.
static void settle_sizes_asked(struct installed_graph *graph, const struct error *error)
{
    struct refusal *refusal = graph->asked;
    graph->asked = NULL;
    if (!refusal || (error->code != ERROR_BAD_REQUEST && error->code != ERROR_UNSUPPORTED)) {
        free(refusal);
        return;
    }
    refusal->error = *error;
    refusal->next = graph->refusals;
    graph->refusals = refusal;
    for (int count = 1; count < MAX_REFUSALS && refusal->next; count++)
        refusal = refusal->next;
    refusals_free(refusal->next);
    refusal->next = NULL;
}

static const struct refusal *find_refusal(const struct installed_graph *graph)
{
    for (const struct refusal *refusal = graph->refusals; refusal; refusal = refusal->next) {
        int same = 0;
        while (same < graph->ports.inputs &&
               shape_equal(&refusal->shapes[same], &graph->shapes[same]))
            same++;
        if (same == graph->ports.inputs)
            return refusal;
    }
    return NULL;
}

static enum admission ask_for_plan(struct run *run, struct error *error)
{
    struct executor *executor = run->session->executor;
    struct installed_graph *graph = run->graph;
    if (run->asks++ == MAX_ASKS) {
        if (run->registers)
            fail(error, ERROR_UNSUPPORTED,
                 "not supported: the trips of a loop, or other sizes from data, need more "
                 "different plans than a run can have");
        else
            fail(error, ERROR_INTERNAL, "no plan that was made for these sizes accepts them");
        shapes_blame(graph, error);
        return RUN_REFUSED;
    }
    graph->is_planning = true;
    graph->plan_asker = run;
    if (!run->registers)
        note_sizes_asked(graph);
    op_start(&executor->message, "lacks");
    put_int(&executor->message, "serial", graph->first.serial);
    shapes_put_example(&executor->message, run);
    role_send(&executor->message, NULL, 0);
    return RUN_WAITS;
}

// One that is on its way may accept the sizes. One that failed says why, once, and is made anew.
static enum admission do_without(struct run *run, struct error *error)
{
    struct executor *executor = run->session->executor;
    bool waits = run->graph->is_planning;
    for (struct installed_plan *plan = run->graph->first.next; plan; plan = plan->next) {
        if (plan->failure) {
            *error = *plan->failure;
            drop_plan(executor, plan);
            return RUN_REFUSED;
        }
        plan_want(executor, plan);
        waits |= !plan_is_settled(plan);
    }
    return waits ? RUN_WAITS : ask_for_plan(run, error);
}

// Where data decide, the last to have been used is the likeliest.
static struct installed_plan *find_accepting(const struct run *run)
{
    struct installed_plan *best = NULL;
    for (struct installed_plan *plan = &run->graph->first; plan; plan = plan->next) {
        if (!plan->instance || plan->failure || plan->passed_over_by == run->serial ||
            (best && plan->used < best->used) ||
            !plan_accepts(instance_plan(plan->instance), run->graph->shapes))
            continue;
        best = plan;
        if (!instance_plan(plan->instance)->depends_on_data)
            break;
    }
    return best;
}

enum admission plans_choose(struct run *run, struct error *error)
{
    struct installed_graph *graph = run->graph;
    struct installed_plan *plan = find_accepting(run);
    if (plan) {
        plan->used = ++graph->uses;
        run->instance = plan->instance;
        return RUN_ADMITTED;
    }
    const struct refusal *refusal = run->registers ? NULL : find_refusal(graph);
    if (!refusal)
        return do_without(run, error);
    *error = refusal->error;
    shapes_blame(graph, error);
    return RUN_REFUSED;
}

static void note_register(void *context, int64_t key, int64_t value)
{
    struct run *run = context;
    run->registers[run->register_count++] = key;
    run->registers[run->register_count++] = value;
}

void plans_pass_over(struct run *run)
{
    struct installed_plan *plan = &run->graph->first;
    while (plan->instance != run->instance)
        plan = plan->next;
    plan->passed_over_by = run->serial;
    free(run->registers);
    run->registers =
        allocate(2 * (size_t)instance_plan(run->instance)->registers.count + 1, sizeof(int64_t));
    run->register_count = 0;
    instance_list_registers(run->instance, note_register, run);
    if (run->register_count > run->most_registers) {
        run->most_registers = run->register_count;
        run->asks = 0; // it is getting further
    }
}

// The graph was sound when it was loaded, so what an operator refuses now is the run's sizes.
void plans_on_planned(struct executor *executor, const msgpack_object *order)
{
    struct installed_graph *graph = registry_find(&executor->graphs, map_int(order, "serial", 0));
    if (!graph)
        return;
    struct run *asker = graph->plan_asker;
    graph->is_planning = false;
    graph->plan_asker = NULL;
    struct error error = {.code = ERROR_NONE};
    if (map_get(order, "error"))
        error_from_map(map_get(order, "error"), &error);
    if (error.code == ERROR_INVALID_GRAPH)
        error.code = ERROR_BAD_REQUEST;
    settle_sizes_asked(graph, &error);
    if (asker && error.code != ERROR_NONE)
        runs_refuse_sizes(asker, &error);
    runs_review(executor);
}
