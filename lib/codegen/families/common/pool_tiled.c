// Pools of floats or bytes, with vectors along the channels.
#include "codegen/families/common/channel_grid.h"

extern const struct family pool_tiled_family;

static struct schedule usual_schedule(const struct problem *problem)
{
    return channel_grid_pick(&pool_tiled_family, problem,
                             problem->target->kind == TARGET_CPU ? 8 : 1);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    struct sliding pool;
    if (problem->root->primitive != PRIM_POOL || problem->inner ||
        !sliding_of(problem->root, &pool))
        return false;
    *schedule = usual_schedule(problem);
    *preferred = true;
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known = usual_schedule(problem);
    channel_grid_list(&known, problem, arena, schedules);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[0].reads = window_tile_reads(root);
    return ir_stage(graph, &stage, root->shape, root->inputs, 1);
}

const struct family pool_tiled_family = {
    .name = "pool",
    .parameters = {"m0", "n0", "span", "group_items"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = channel_grid_write,
};
