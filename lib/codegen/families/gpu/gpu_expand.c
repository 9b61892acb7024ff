// A 1x1 convolution and the depthwise one after it, in one kernel: the tensor between them, often
// a network's largest, stays in local memory.
#include "codegen/families/common/patches.h"
#include "codegen/families/common/window_tile.h"
#include "codegen/families/gpu/gpu_tilings.h"

extern const char skeleton_gpu_patches[], skeleton_gpu_patch_rows[], skeleton_gpu_expand[];
extern const struct family gpu_expand_family;

enum { MAX_TAPS = 25, LEAST_REGION = 32, MOST_REGION = 256, LISTED_OF_A_REGION = 9 };

static struct gpu_product first_product(const struct problem *problem)
{
    struct sliding sizes = sliding_sizes(problem->inner);
    struct layer layer = layer_of(problem, problem->inner);
    return gpu_product_of(&layer, &sizes, gpu_may_use_tensor_cores(problem));
}

static struct gpu_product product_of(const struct problem *problem, int pixels)
{
    struct sliding conv = sliding_sizes(problem->root);
    struct patches patches = patches_for(&conv, pixels, 1);
    struct gpu_product product = first_product(problem);
    struct size count = patches.count[0] ? size_mul(patches_along(&conv, &patches, 0),
                                                    patches_along(&conv, &patches, 1))
                                         : SIZE(0);
    gpu_product_set_rows(&product, size_mul(size_mul(conv.images, count), pixels));
    product.region_rows = pixels;
    product.region_taps = patches.size[0] * patches.size[1] * sliding_taps(&conv);
    return product;
}

static bool has_regions(const struct gpu_product *product)
{
    return product->rows > 0 && decide_at_most(product->exact.rows, INT32_MAX - 1);
}

static bool applies(const struct problem *problem)
{
    struct sliding first, second;
    return gpu_is_preferred(problem->target) && problem->inner &&
           problem->inner->primitive == PRIM_CONV && sliding_of(problem->inner, &first) &&
           sliding_is_pointwise(&first) && first.groups == 1 &&
           is_depthwise(problem->root, &second) && size_is(second.outputs, 1) &&
           sliding_taps(&second) <= MAX_TAPS;
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    double least = 0;
    for (int pixels = LEAST_REGION; applies(problem) && pixels <= MOST_REGION; pixels *= 2) {
        struct gpu_product product = product_of(problem, pixels);
        struct schedule best = {.family = &gpu_expand_family};
        double cost = has_regions(&product) ? gpu_best_tiling(&product, &best) : 0;
        if (cost > 0 && (least == 0 || cost < least)) {
            least = cost;
            *schedule = best;
        }
    }
    if (least == 0)
        return false;
    struct gpu_product alone = first_product(problem);
    if (layer_packs_channelwise(&alone.layer))
        return false;
    *preferred = least < gpu_best_tiling(&alone, &(struct schedule){0}) +
                             gpu_window_cost(problem, problem->root);
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known;
    bool preferred;
    if (!pick(problem, &known, &preferred))
        return;
    for (int pixels = LEAST_REGION; pixels <= MOST_REGION; pixels *= 2) {
        struct gpu_product product = product_of(problem, pixels);
        if (has_regions(&product))
            gpu_list_tilings(&product, &known, LISTED_OF_A_REGION, arena, schedules);
    }
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct gpu_product product = product_of(problem, schedule->values[TILE_M]);
    struct stage stage = {.problem = problem, .schedule = schedule};
    struct layer depthwise = layer_of(problem, problem->root);
    struct node *operands[] = {
        [LEFT] = problem->inner->inputs[0],
        [RIGHT] = pack_panels(graph, &product.layer, product.packing),
        [BETWEEN] = ir_between_roots(graph, problem),
        [DEPTHWISE_WEIGHTS] = pack_channelwise(graph, &depthwise),
    };
    gpu_product_policies(&product, &stage);
    stage.operands[BETWEEN].use = OPERAND_INLINE;
    if (depthwise.weights->is_constant)
        stage.operands[DEPTHWISE_WEIGHTS] = packed_policy(&depthwise);
    stage.operands[DEPTHWISE_WEIGHTS].reads = schedule->values[TILE_M];
    return ir_stage(graph, &stage, problem->root->shape, operands, COUNT_OF(operands));
}

static void write_expand(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    int pixels = node->stage->schedule->values[TILE_M];
    struct sliding conv = sliding_sizes(problem->root);
    struct patches patches = patches_for(&conv, pixels, 1);
    struct gpu_product product = product_of(problem, pixels);
    sliding_define(writer, &conv);
    patches_define(writer, &conv, &patches, SIZE(INT32_MAX));
    writer_skeleton(writer, skeleton_gpu_patches);
    gpu_product_write_sums(writer, node, &product, skeleton_gpu_patch_rows);
    writer_load(writer, "load_between", BETWEEN, (struct access){problem->inner->shape, 3, 4});
    writer_load(writer, "load_taps", DEPTHWISE_WEIGHTS,
                (struct access){node->inputs[DEPTHWISE_WEIGHTS]->shape, 1, 4});
    writer_store(writer, "store", (struct access){node->shape, 3, 4});
    writer_skeleton(writer, skeleton_gpu_expand);
}

const struct family gpu_expand_family = {
    .name = "gpu_expand",
    .parameters = {TILING_PARAMETERS},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_expand,
};
