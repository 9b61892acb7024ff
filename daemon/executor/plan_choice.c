#include "daemon/executor/plan_choice.h"

#include "daemon/executor/plans.h"
#include "daemon/executor/shapes.h"
#include "daemon/memory.h"

#include <string.h>

// A plan may be dropped again, or the state move on, before the run that asked has its turn.
enum { MAX_ASKS = 4 };
enum { MAX_REFUSALS = 8 };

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
            plan_drop(executor, plan);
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
        run_refuse_later(asker, &error);
    review_soon(executor);
}
