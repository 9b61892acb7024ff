// Winograd's method on Mali, Adreno and Intel: the two transforms around a batch of products.
#include "codegen/families/common/winograd_stages.h"
#include "codegen/families/mobile/mobile_tile.h"

extern const struct family mobile_winograd_family;

enum { TILE = MOBILE_VALUES };

static struct mobile_product product_of(const struct problem *problem, int tile)
{
    struct sliding conv = sliding_sizes(problem->root);
    struct sliding sizes = sliding_product(
        SIZE(winograd_positions(tile)), winograd_tiles(&conv, tile), conv.channels, conv.outputs);
    struct layer layer = layer_of(problem, problem->root);
    return (struct mobile_product){problem, sizes, winograd_layer(&layer, tile), true};
}

static bool schedule_for(const struct problem *problem, int tile, struct schedule *schedule)
{
    struct sliding conv = sliding_sizes(problem->root);
    struct mobile_product product = product_of(problem, tile);
    bool fits = winograd_allows(problem, tile) && winograd_stages_fit(&conv, tile) &&
                mobile_pick(&mobile_winograd_family, &product, schedule);
    schedule->values[TILE] = tile;
    return fits;
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    struct sliding conv;
    if (!is_mobile_target(problem->target) || !winograd_applies(problem, &conv))
        return false;
    *preferred = mobile_method(problem) == METHOD_WINOGRAD;
    bool is_small = min64(size_typical(conv.out[0]), size_typical(conv.out[1])) <= 8;
    int usual = problem->half || is_small ? 2 : 4;
    return schedule_for(problem, problem->sizes ? problem->winograd_tile : usual, schedule);
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known, other;
    bool preferred;
    if (!pick(problem, &known, &preferred))
        return;
    if (schedule_for(problem, known.values[TILE] == 2 ? 4 : 2, &other))
        list_push(arena, schedules, other);
    struct mobile_product product = product_of(problem, known.values[TILE]);
    mobile_list(&known, &product, arena, schedules);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    int tile = schedule->values[TILE];
    struct mobile_product product = product_of(problem, tile);
    const struct sliding *sizes = &product.sizes;
    struct layer layer = layer_of(problem, problem->root);
    struct node *right = pack_winograd(graph, &layer, mobile_packing(&product.layer), tile, false);
    struct stage stage = {problem, schedule, WINOGRAD_PRODUCT, .is_partial = true};
    stage.operands[0] = (struct operand_policy){
        OPERAND_DENSE, product.layer.half ? STORAGE_ANY : STORAGE_SINGLE, 0};
    struct node *products =
        mobile_stage(graph, stage, &product, winograd_input_stage(graph, problem, schedule, tile),
                     right, EXTENTS(sizes->batch, sliding_rows(sizes), sizes->outputs));
    return winograd_output_stage(graph, problem, schedule, products);
}

static void write_winograd(struct writer *writer, const struct node *node)
{
    int tile = node->stage->schedule->values[TILE];
    struct mobile_product product = product_of(node->stage->problem, tile);
    if (node->stage->step == WINOGRAD_PRODUCT)
        mobile_write_gemm(writer, node, &product);
    else // a patch of 36 vectors would not fit an item's registers
        winograd_write_stage(writer, node, tile, tile == 2 ? 4 : 1,
                             mobile_packing(&product.layer).panel_width.literal);
}

const struct family mobile_winograd_family = {
    .name = "mobile_winograd",
    .parameters = {MOBILE_PARAMETERS, "tile"},
    .method = METHOD_WINOGRAD,
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_winograd,
};
