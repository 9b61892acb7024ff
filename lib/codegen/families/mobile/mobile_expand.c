// A 1x1 convolution and the depthwise one after it, in one kernel on Mali, Adreno and Intel: the
// tensor between them, often a network's largest, passes through local memory a region at a time.
#include "codegen/families/common/channel_grid.h"
#include "codegen/families/common/depthwise.h"
#include "codegen/families/common/patches.h"
#include "codegen/families/mobile/mobile_tile.h"
#include "codegen/families/mobile/mobile_traffic.h"

extern const char skeleton_mobile_expand[];
extern const struct family mobile_expand_family;

// The pixels of a region, the vectors of a group, and the pixels of a depthwise tile.
enum { REGION, VECTORS, M0, ITEMS };
enum { INPUT, PANELS, BETWEEN, WEIGHTS };
// An item's part of the product is ROWS pixels by one vector.
enum { WIDTH = 4, ROWS = 4, MOST_TAPS = 25, MOST_LOCAL_BYTES = 16 << 10 };

static struct mobile_product product_of(const struct problem *problem)
{
    return (struct mobile_product){problem, sliding_flattened(problem->inner),
                                   layer_of(problem, problem->inner), true};
}

static bool applies(const struct problem *problem)
{
    const struct node *inner = problem->inner;
    struct sliding first, second;
    if (!is_mobile_target(problem->target) || !inner || inner->primitive != PRIM_CONV ||
        !sliding_of(inner, &first) || !sliding_is_pointwise(&first) || first.groups != 1 ||
        !is_depthwise(problem->root, &second) || !size_is(second.outputs, 1) ||
        sliding_taps(&second) > MOST_TAPS || !problem->root->inputs[1]->is_constant)
        return false;
    struct layer layer = layer_of(problem, inner);
    struct packing packing = mobile_packing(&layer);
    return layer_packs_panels(&layer) && packing.panel_width.literal % WIDTH == 0 &&
           packing.tap_depth.literal % WIDTH == 0;
}

static struct patches patches_of(const struct problem *problem, const int *values)
{
    struct sliding conv = sliding_sizes(problem->root);
    return patches_for(&conv, values[REGION], values[M0]);
}

static int64_t span_count(const struct problem *problem, const int *values)
{
    return ceil_div(problem->root->shape.dims[3].literal, (int64_t)values[VECTORS] * WIDTH);
}

static struct size group_count(const struct problem *problem, const int *values)
{
    struct sliding conv = sliding_sizes(problem->root);
    struct patches patches = patches_of(problem, values);
    struct size each =
        size_mul(patches_along(&conv, &patches, 0), patches_along(&conv, &patches, 1));
    return size_mul(size_mul(conv.images, each), span_count(problem, values));
}

static bool is_legal(const struct problem *problem, const int *values)
{
    int64_t bytes = (int64_t)values[REGION] * values[VECTORS] * WIDTH * 4;
    return bytes <= min64(MOST_LOCAL_BYTES, problem->target->local_bytes) &&
           values[ITEMS] >= values[VECTORS] && values[ITEMS] <= problem->target->max_group_size &&
           patches_of(problem, values).count[0] > 0;
}

// Regions overlap, so their edges are computed twice.
static bool pays(const struct problem *problem, const int *values)
{
    struct patches patches = patches_of(problem, values);
    double groups = (double)size_typical(group_count(problem, values));
    double count = (double)typical_count(problem->inner);
    double computed =
        groups * (double)(patches.region[0] * patches.region[1] * values[VECTORS] * WIDTH);
    double depth = (double)problem->inner->inputs[0]->shape.dims[3].literal;
    return joining_pays(problem, depth * computed, depth * count, count, 2) &&
           groups * values[ITEMS] >= (double)channel_grid_busy_items(problem->target);
}

// A group's channels fill a cache line. A Mali's core holds few groups of 256 items.
static struct schedule usual_schedule(const struct problem *problem)
{
    const struct target *target = problem->target;
    const struct node *root = problem->root;
    int vectors = vector_width_for(ceil_div(root->shape.dims[3].literal, WIDTH), 4);
    int pixels = row_block(root->shape.dims[2], root->conv.window.stride[1] > 1 ? 2 : 4);
    int items = target->kind == TARGET_MALI ? 128 : 256;
    while (items > target->max_group_size)
        items /= 2;
    return (struct schedule){&mobile_expand_family, {256, vectors, pixels, items}};
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (!applies(problem))
        return false;
    *schedule = usual_schedule(problem);
    if (!is_legal(problem, schedule->values))
        return false;
    *preferred = pays(problem, schedule->values);
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    static const int others[][2] = {{512, 2}, {128, 4}, {128, 8}, {64, 4}};
    struct schedule known = usual_schedule(problem), other = known;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        other.values[REGION] = others[i][0];
        other.values[VECTORS] = others[i][1];
        if (is_legal(problem, other.values))
            schedules_add(arena, schedules, &known, other);
    }
    other = known;
    for (other.values[ITEMS] = 64; other.values[ITEMS] <= 256; other.values[ITEMS] *= 2)
        if (is_legal(problem, other.values))
            schedules_add(arena, schedules, &known, other);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct mobile_product product = product_of(problem);
    struct layer depthwise = layer_of(problem, problem->root);
    struct node *panels = mobile_panels(graph, &product);
    struct node *operands[] = {problem->inner->inputs[0], panels, ir_between_roots(graph, problem),
                               depthwise_weights(graph, problem)};
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[INPUT].reads = (int)min64(ceil_div(depthwise.parts.literal, WIDTH), 1024);
    stage.operands[PANELS] = packed_policy(&product.layer);
    stage.operands[BETWEEN].use = OPERAND_INLINE;
    stage.operands[WEIGHTS] = packed_policy(&depthwise);
    return ir_stage(graph, &stage, problem->root->shape, operands, COUNT_OF(operands));
}

static struct access by_pixel(const struct node *tensor)
{
    const struct size *dims = tensor->shape.dims;
    return (struct access){EXTENTS(dims[0], size_mul(dims[1], dims[2]), dims[3]), 2, WIDTH};
}

static void write_product(struct writer *writer, const struct node *node,
                          const struct patches *patches)
{
    const struct problem *problem = node->stage->problem;
    struct layer layer = layer_of(problem, problem->inner);
    struct packing packing = mobile_packing(&layer);
    int64_t depth = round_up(layer.channels.literal, WIDTH), blocks = depth % 8 == 0 ? 2 : 1;
    int64_t tiles = ceil_div(patches->region[0] * patches->region[1], ROWS);
    struct extents panels = EXTENTS(size_ceil_div(layer.outputs, packing.panel_width),
                                    packing.tap_depth, packing.panel_width);
    writer_define(writer, "ROWS", ROWS);
    writer_define(writer, "DEPTH", depth);
    writer_define(writer, "BLOCKS", blocks);
    writer_define(writer, "PANEL_WIDTH", packing.panel_width);
    writer_define(writer, "REGION_TILES", tiles);
    writer_define_divisor_up_to(writer, "REGION_PITCH", SIZE(patches->region[1]),
                                SIZE(tiles * ROWS));
    writer_define_repeat(writer, "EACH_ROW", ROWS);
    writer_define_repeat(writer, "EACH_BLOCK", blocks);
    writer_load(writer, "load_input", INPUT, by_pixel(node->inputs[INPUT]));
    writer_load(writer, "load_panel", PANELS, (struct access){panels, 2, WIDTH});
    writer_load(writer, "load_between", BETWEEN, by_pixel(problem->inner));
}

static void write_window(struct writer *writer, const struct node *node,
                         const struct patches *patches)
{
    const struct problem *problem = node->stage->problem;
    int pixels = node->stage->schedule->values[M0];
    int64_t row_tiles = patches->size[1] / pixels;
    writer_define_divisor_up_to(writer, "ROW_TILES", SIZE(row_tiles),
                                SIZE(patches->size[0] * row_tiles));
    writer_define_text(writer, "STAGE_PARAMS", "local const vec *region, uint origin");
    writer_define_text(writer, "STAGE_ARGS", "region, origin");
    writer_define_text(writer, "READ_INPUT(n, y, x, c)",
                       "region[origin + (uint)(y) * (REGION_W * VECTORS) + (uint)(x) * VECTORS]");
    writer_define_text(writer, "WRITE_OUTPUT(n, y, x, c, value)", "store(ARGS, n, y, x, c, value)");
    depthwise_load_weights(writer, node, WEIGHTS, WIDTH);
    writer_store(writer, "store", (struct access){node->shape, 3, WIDTH});
    window_tile_write(writer, problem->target, problem->root, pixels);
}

static void write_expand(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    const int *values = node->stage->schedule->values;
    struct sliding conv = sliding_sizes(problem->root);
    struct patches patches = patches_of(problem, values);
    struct size groups = group_count(problem, values);
    window_tile_define(writer, problem->root);
    patches_define(writer, &conv, &patches, groups);
    writer_define_divisor_up_to(writer, "SPANS", SIZE(span_count(problem, values)), groups);
    writer_define_text(writer, "vec", "float4");
    write_product(writer, node, &patches);
    write_window(writer, node, &patches);
    writer_skeleton(writer, skeleton_mobile_expand);
    writer_grid(writer, groups, values[ITEMS]);
}

const struct family mobile_expand_family = {
    .name = "mobile_expand",
    .parameters = {"region", "vectors", "m0", "group_items"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_expand,
};
