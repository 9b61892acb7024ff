// Convolutions and matrix products in one launch with no local memory: as products on Mali, Adreno
// and Intel, and directly on any GPU.
#include "codegen/families/mobile/mobile_tile.h"

extern const char skeleton_mobile_direct[];
extern const struct family mobile_gemm_family, mobile_direct_family;

// The most inputs that an item holds for its pixels to share.
enum { MOST_HELD_INPUTS = 56 };

static struct mobile_product product_of(const struct family *family, const struct problem *problem)
{
    bool is_gemm = family == &mobile_gemm_family;
    const struct node *root = problem->root;
    return (struct mobile_product){problem, is_gemm ? sliding_flattened(root) : sliding_sizes(root),
                                   layer_of(problem, root), is_gemm};
}

static bool pick_for(const struct family *family, const struct problem *problem,
                     struct schedule *schedule)
{
    if (problem->inner || !sliding_of(problem->root, &(struct sliding){0}))
        return false;
    struct mobile_product product = product_of(family, problem);
    return !layer_packs_channelwise(&product.layer) && mobile_pick(family, &product, schedule);
}

static bool pick_gemm(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    *preferred = true;
    return is_mobile_target(problem->target) && problem->root->primitive != PRIM_POOL &&
           pick_for(&mobile_gemm_family, problem, schedule);
}

// Other GPUs pack their weights for other families, unless a layer asks for this method.
static bool pick_direct(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (problem->target->kind == TARGET_CPU || problem->root->primitive != PRIM_CONV ||
        (!is_mobile_target(problem->target) && problem->root->conv.method != METHOD_DIRECT) ||
        !pick_for(&mobile_direct_family, problem, schedule))
        return false;
    *preferred = is_mobile_target(problem->target) && mobile_method(problem) == METHOD_DIRECT;
    return true;
}

static void list_for(const struct family *family, const struct problem *problem,
                     struct arena *arena, schedule_list *schedules)
{
    struct mobile_product product = product_of(family, problem);
    struct schedule known;
    mobile_pick(family, &product, &known);
    mobile_list(&known, &product, arena, schedules);
}

static void list_gemm(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    list_for(&mobile_gemm_family, problem, arena, schedules);
}

static void list_direct(const struct problem *problem, struct arena *arena,
                        schedule_list *schedules)
{
    list_for(&mobile_direct_family, problem, arena, schedules);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    struct mobile_product product = product_of(schedule->family, problem);
    struct node *right = pack_panels(graph, &product.layer, mobile_packing(&product.layer));
    return mobile_stage(graph, (struct stage){.problem = problem, .schedule = schedule}, &product,
                        root->inputs[0], right, root->shape);
}

static void write_gemm(struct writer *writer, const struct node *node)
{
    struct mobile_product product = product_of(&mobile_gemm_family, node->stage->problem);
    mobile_write_gemm(writer, node, &product);
}

static bool shares_columns(const struct mobile_product *product, const int *values)
{
    const struct window *window = &product->sizes.window;
    if (mobile_splits_words(product) && has_narrow_integers(product->problem->target))
        return false;
    int64_t shift = min64(window->stride[1], window->size[1]);
    int64_t columns = (values[MOBILE_M0] - 1) * shift + window->size[1];
    return window->dilation[1] == 1 && columns * values[MOBILE_K0] <= MOST_HELD_INPUTS &&
           window->size[1] <= MOST_SHARED_COLUMNS;
}

static void write_direct(struct writer *writer, const struct node *node)
{
    const int *values = node->stage->schedule->values;
    struct mobile_product product = product_of(&mobile_direct_family, node->stage->problem);
    const struct sliding *conv = &product.sizes;
    struct size row_tiles = size_ceil_div(conv->out[1], values[MOBILE_M0]);
    mobile_write_tile(
        writer, node, &product,
        size_mul(size_mul(conv->groups, conv->images), size_mul(conv->out[0], row_tiles)));
    writer_define_divisor(writer, "ROW_TILES", row_tiles);
    int64_t taps = shares_columns(&product, values) ? conv->window.size[1] : 1;
    writer_define(writer, "KX0", taps);
    writer_define_repeat(writer, "EACH_TAP", taps);
    struct extents view =
        EXTENTS(conv->images, conv->out[0], conv->out[1], conv->groups, conv->outputs);
    writer_store(writer, "store", (struct access){view, 4, values[MOBILE_N0]});
    writer_skeleton(writer, skeleton_mobile_direct);
}

const struct family mobile_gemm_family = {
    .name = "mobile_gemm",
    .parameters = {MOBILE_PARAMETERS},
    .method = METHOD_GEMM,
    .takes_words = true,
    .pick = pick_gemm,
    .list = list_gemm,
    .prepare = prepare,
    .write = write_gemm,
};

const struct family mobile_direct_family = {
    .name = "mobile_direct",
    .parameters = {MOBILE_PARAMETERS},
    .method = METHOD_DIRECT,
    .takes_words = true,
    .pick = pick_direct,
    .list = list_direct,
    .prepare = prepare,
    .write = write_direct,
};
