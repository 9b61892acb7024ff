// Winograd convolutions whose products are tiled in local memory, in single precision.
#include "codegen/families/common/winograd_stages.h"
#include "codegen/families/gpu/gpu_tilings.h"

extern const struct family gpu_winograd_family;

enum { SIDE = TILING_VALUES, LANES };

static struct gpu_product product_of(const struct problem *problem, int side)
{
    struct sliding conv = sliding_sizes(problem->root);
    struct sliding sizes = sliding_product(
        SIZE(winograd_positions(side)), winograd_tiles(&conv, side), conv.channels, conv.outputs);
    struct layer layer = layer_of(problem, problem->root), products = winograd_layer(&layer, side);
    return gpu_product_of(&products, &sizes, false);
}

// Returns the cycles beyond one launch, or 0 where the side does not apply.
static double schedule_for(const struct problem *problem, int side, struct schedule *schedule)
{
    struct sliding conv;
    if (!winograd_applies(problem, &conv) || !winograd_allows(problem, side) ||
        !winograd_stages_fit(&conv, side))
        return 0;
    struct gpu_product product = product_of(problem, side);
    double units = problem->target->compute_units;
    double vectors = (double)(product.rows * (product.depth + product.columns));
    int lanes = vectors > 4096 * units ? 8 / side : 1;
    *schedule = (struct schedule){&gpu_winograd_family, {[SIDE] = side, [LANES] = lanes}};
    double products = gpu_best_tiling(&product, schedule);
    double bytes = vectors * (double)(product.parts + (int64_t)side * side) * 4;
    return products > 0 ? products + 2 * gpu_pass_cost(problem->target, bytes / 2) : 0;
}

static bool beats_plain_product(const struct problem *problem, double cost)
{
    struct sliding sizes = sliding_sizes(problem->root);
    struct layer layer = layer_of(problem, problem->root);
    struct gpu_product plain = gpu_product_of(&layer, &sizes, false);
    return problem->root->inputs[1]->is_constant &&
           cost < gpu_best_tiling(&plain, &(struct schedule){0});
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (!gpu_is_preferred(problem->target) || problem->root->primitive != PRIM_CONV ||
        (gpu_may_use_tensor_cores(problem) && problem->root->conv.method != METHOD_WINOGRAD))
        return false;
    struct schedule large;
    double cost = schedule_for(problem, 2, schedule), large_cost = schedule_for(problem, 4, &large);
    // Only the small tile keeps its weights as halves.
    if (large_cost > 0 && (cost == 0 || (large_cost < cost && !problem->half))) {
        cost = large_cost;
        *schedule = large;
    }
    *preferred = cost > 0 && beats_plain_product(problem, cost);
    return cost > 0;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known, other;
    bool preferred;
    if (!pick(problem, &known, &preferred))
        return;
    if (schedule_for(problem, known.values[SIDE] == 2 ? 4 : 2, &other) > 0)
        schedules_add(arena, schedules, &known, other);
    if (!preferred)
        return;
    other = known;
    for (other.values[LANES] = 1; other.values[LANES] <= 4; other.values[LANES] *= 2)
        schedules_add(arena, schedules, &known, other);
    struct gpu_product product = product_of(problem, known.values[SIDE]);
    gpu_list_tilings(&product, &known, USUAL_LIST, arena, schedules);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    int side = schedule->values[SIDE];
    struct gpu_product product = product_of(problem, side);
    struct stage stage = {problem, schedule, WINOGRAD_PRODUCT, .is_partial = true};
    struct layer layer = layer_of(problem, problem->root);
    struct node *operands[] = {winograd_input_stage(graph, problem, schedule, side),
                               pack_winograd(graph, &layer, product.packing, side, false)};
    stage.operands[LEFT] = (struct operand_policy){OPERAND_DENSE, STORAGE_SINGLE, 0};
    stage.operands[RIGHT] = packed_policy(&product.layer);
    struct extents shape = EXTENTS(product.exact.parts, product.exact.rows, product.exact.columns);
    return winograd_output_stage(graph, problem, schedule,
                                 ir_stage(graph, &stage, shape, operands, 2));
}

static void write_winograd(struct writer *writer, const struct node *node)
{
    const int *values = node->stage->schedule->values;
    struct gpu_product product = product_of(node->stage->problem, values[SIDE]);
    if (node->stage->step == WINOGRAD_PRODUCT)
        gpu_product_write(writer, node, &product);
    else
        winograd_write_stage(writer, node, values[SIDE], values[LANES],
                             product.packing.panel_width.literal);
}

const struct family gpu_winograd_family = {
    .name = "gpu_winograd",
    .parameters = {TILING_PARAMETERS, "tile", "item_lanes"},
    .method = METHOD_WINOGRAD,
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_winograd,
};
