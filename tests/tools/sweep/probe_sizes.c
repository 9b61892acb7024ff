// One graph at several sizes, through as few plans as accept them.
//
// Each of the request's `sizes` has `shapes`, `results`, and `inputs` if it is to run. `state` is
// as in a load. Without `guided`, the first plan is for ordinary sizes. With `queue`, the kernels
// join a batch, which the next run builds.
#include "compile/build.h"
#include "tests/tools/sweep/probe.h"

#include <string.h>

typedef LIST(struct plan *) plan_list;

// The kernels of one batch of graphs. A program of many costs far less than one for each.
static struct {
    struct arena arena;
    struct code_set set;
    bool is_built;
} batch;

static bool add_plan(struct job *job, plan_list *plans, const msgpack_object *example)
{
    if (!make_plan(job, example))
        return false;
    list_push(&job->arena, plans, arena_copy(&job->arena, &job->plan, sizeof job->plan));
    return true;
}

static struct shape *input_shapes(struct job *job, const struct plan *plan,
                                  const msgpack_object *size)
{
    struct shape *shapes = arena_new(&job->arena, struct shape, plan->inputs.count + 1);
    for (int i = 0; i < plan->inputs.count; i++)
        shapes[i] = shape_from(map_get(map_get(size, "shapes"), plan->inputs.items[i].name));
    return shapes;
}

// The number of the first plan that accepts the size, made if need be; or -1.
static int plan_for(struct job *job, plan_list *plans, const msgpack_object *size)
{
    for (int i = 0; i < plans->count; i++)
        if (plan_accepts(plans->items[i], input_shapes(job, plans->items[i], size)))
            return i;
    if (!add_plan(job, plans, map_get(size, "shapes")))
        return -1;
    if (!plan_accepts(&job->plan, input_shapes(job, &job->plan, size))) {
        fail(&job->error, ERROR_INTERNAL, "a plan does not accept its own example");
        return -1;
    }
    return plans->count - 1;
}

// Lowering may find no ordinary sizes that work. A client then gives an example.
static bool plan_ordinary_sizes(struct job *job, plan_list *plans)
{
    return add_plan(job, plans, NULL) || job->error.code == ERROR_INVALID_GRAPH;
}

static void open_batch(struct job *job)
{
    if (batch.is_built && flag(job, "queue")) {
        arena_free(&batch.arena);
        memset(&batch, 0, sizeof batch);
    }
    if (!batch.set.arena)
        batch.set = code_set_for(&batch.arena, device_target(job->device));
}

static bool serve_size(struct job *job, struct plan *plan, const msgpack_object *size)
{
    plan_resize(plan, input_shapes(job, plan, size));
    if (!map_get(size, "inputs"))
        return run_plan(job, plan, size, NULL);
    batch.is_built = true;
    return build_here(job->device, &batch.set, &job->error) &&
           run_plan(job, plan, size, code_set_add(&batch.set, plan));
}

bool serve_sizes(struct job *job)
{
    msgpack_object_array sizes = map_get(job->request, "sizes")->via.array;
    plan_list plans = {0};
    if (!flag(job, "guided") && !plan_ordinary_sizes(job, &plans))
        return fail_in(&job->error, "at ordinary sizes");
    if (job->device)
        open_batch(job);
    int *taken = arena_new(&job->arena, int, sizes.size);
    for (uint32_t i = 0; i < sizes.size; i++) {
        if ((taken[i] = plan_for(job, &plans, &sizes.ptr[i])) < 0)
            return fail_in(&job->error, "run %u", i);
        if (job->device)
            code_set_add(&batch.set, plans.items[taken[i]]);
    }
    open_array(job->reply, "sizes");
    for (uint32_t i = 0; i < sizes.size; i++) {
        open_map(job->reply, NULL);
        put_int(job->reply, "plan", taken[i]);
        if (!serve_size(job, plans.items[taken[i]], &sizes.ptr[i]))
            return fail_in(&job->error, "run %u", i);
        close_nested(job->reply);
    }
    close_nested(job->reply);
    return true;
}
