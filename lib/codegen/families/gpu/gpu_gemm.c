// Convolutions and matrix products tiled in local memory: gpu_mma on tensor cores, and gpu_gemm
// without them. Both take floats or words, and can compute a depthwise convolution or a pool on the
// way in.
#include "codegen/families/common/window_tile.h"
#include "codegen/families/gpu/gpu_tilings.h"
#include "passes/conv_sums.h"

extern const struct family gpu_gemm_family, gpu_mma_family;

enum { MAX_INNER_TAPS = 25 };

static struct gpu_product root_product(const struct problem *problem, bool tensor_cores)
{
    struct sliding sizes = sliding_flattened(problem->root);
    struct layer layer = layer_of(problem, problem->root);
    return gpu_product_of(&layer, &sizes, tensor_cores);
}

static struct gpu_product product_of(const struct problem *problem, const struct family *family)
{
    struct gpu_product product = root_product(problem, family == &gpu_mma_family);
    product.has_second_left = is_conv_sum(problem->root);
    if (problem->inner) {
        product.windows = sliding_sizes(problem->inner);
        product.windows.groups = 1;
        product.windows.channels = product.exact.depth;
        product.reader = problem->inner->primitive == PRIM_POOL ? READ_POOL : READ_DEPTHWISE;
    }
    return product;
}

static bool takes_inner(const struct problem *problem, const struct sliding *outer)
{
    struct sliding inner;
    if (!sliding_is_pointwise(outer) || outer->groups != 1 || !sliding_of(problem->inner, &inner))
        return false;
    bool is_depthwise = size_is(inner.channels, 1) && size_is(inner.outputs, 1);
    return (problem->inner->primitive == PRIM_POOL || is_depthwise) &&
           sliding_taps(&inner) <= MAX_INNER_TAPS;
}

// The inner root is computed again for each tile of columns, against one launch and one pass saved.
static bool inner_pays(const struct problem *problem, const struct gpu_product *product,
                       double fused_cost)
{
    struct gpu_product alone = root_product(problem, product->tensor_cores);
    return fused_cost < gpu_best_tiling(&alone, &(struct schedule){0}) +
                            gpu_window_cost(problem, problem->inner);
}

static bool pick_for(const struct family *family, const struct problem *problem,
                     struct schedule *schedule, bool *preferred)
{
    struct sliding sizes;
    if (!gpu_is_preferred(problem->target) || problem->root->primitive == PRIM_POOL ||
        !sliding_of(problem->root, &sizes) || (problem->inner && !takes_inner(problem, &sizes)))
        return false;
    struct gpu_product product = product_of(problem, family);
    if (layer_packs_channelwise(&product.layer))
        return false;
    *schedule = (struct schedule){.family = family};
    double cost = gpu_best_tiling(&product, schedule);
    *preferred = !problem->inner || inner_pays(problem, &product, cost);
    return cost > 0;
}

static bool pick_mma(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    return gpu_may_use_tensor_cores(problem) &&
           pick_for(&gpu_mma_family, problem, schedule, preferred);
}

// It never beats tensor cores, so it spares the tuner the attempt.
static bool pick_gemm(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    return !pick_mma(problem, schedule, preferred) &&
           pick_for(&gpu_gemm_family, problem, schedule, preferred);
}

static void list_for(const struct family *family, const struct problem *problem,
                     struct arena *arena, schedule_list *schedules)
{
    struct gpu_product product = product_of(problem, family);
    struct schedule known = {.family = family};
    gpu_best_tiling(&product, &known);
    gpu_list_tilings(&product, &known, USUAL_LIST, arena, schedules);
}

static void list_gemm(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    list_for(&gpu_gemm_family, problem, arena, schedules);
}

static void list_mma(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    list_for(&gpu_mma_family, problem, arena, schedules);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root, *inner = problem->inner;
    struct gpu_product product = product_of(problem, schedule->family);
    struct stage stage = {.problem = problem, .schedule = schedule};
    struct node *operands[DEPTHWISE_WEIGHTS + 1] = {(inner ? inner : root)->inputs[0]};
    operands[RIGHT] = pack_panels(graph, &product.layer, product.packing);
    gpu_product_policies(&product, &stage);
    if (root->input_count > PADDING)
        operands[PADDING] = root->inputs[PADDING];
    if (product.has_second_left) {
        operands[LEFT] = root->inputs[0]->inputs[0];
        operands[SECOND_LEFT] = root->inputs[0]->inputs[1];
        return ir_stage(graph, &stage, root->shape, operands, SECOND_LEFT + 1);
    }
    if (!inner)
        return ir_stage(graph, &stage, root->shape, operands, root->input_count);
    operands[BETWEEN] = ir_between_roots(graph, problem);
    stage.operands[BETWEEN].use = OPERAND_INLINE;
    if (product.reader == READ_POOL)
        return ir_stage(graph, &stage, root->shape, operands, BETWEEN + 1);
    struct layer depthwise = layer_of(problem, inner);
    operands[DEPTHWISE_WEIGHTS] = pack_channelwise(graph, &depthwise);
    if (depthwise.weights->is_constant)
        stage.operands[DEPTHWISE_WEIGHTS] = packed_policy(&depthwise);
    stage.operands[DEPTHWISE_WEIGHTS].reads = (int)product.rows;
    return ir_stage(graph, &stage, root->shape, operands, DEPTHWISE_WEIGHTS + 1);
}

static void write_gemm(struct writer *writer, const struct node *node)
{
    struct gpu_product product = product_of(node->stage->problem, node->stage->schedule->family);
    gpu_product_write(writer, node, &product);
}

const struct family gpu_gemm_family = {
    .name = "gpu_gemm",
    .parameters = {TILING_PARAMETERS},
    .method = METHOD_GEMM,
    .takes_words = true,
    .pick = pick_gemm,
    .list = list_gemm,
    .prepare = prepare,
    .write = write_gemm,
};

const struct family gpu_mma_family = {
    .name = "gpu_mma",
    .parameters = {TILING_PARAMETERS},
    .method = METHOD_GEMM,
    .takes_words = true,
    .pick = pick_mma,
    .list = list_mma,
    .prepare = prepare,
    .write = write_gemm,
};
