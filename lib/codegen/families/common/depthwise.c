// Depthwise convolutions on every target.
#include "codegen/families/common/depthwise.h"

#include "codegen/families/common/channel_grid.h"
#include "codegen/families/common/packing.h"
#include "codegen/families/common/weight_image.h"

extern const struct family depthwise_family;

enum { WEIGHT_IMAGE = GRID_ITEMS + 1 };
enum { INPUT, WEIGHTS };

static int most_pixels(const struct target *target)
{
    return target->kind == TARGET_CPU ? CPU_WINDOW_PIXELS : 4;
}

// A row of the image for each tap.
static bool fits_image(const struct problem *problem)
{
    struct sliding conv = sliding_sizes(problem->root);
    int64_t channels = problem->root->shape.dims[3].literal;
    return channels > 2 && weight_image_fits(problem, sliding_taps(&conv), ceil_div(channels, 4));
}

static struct schedule usual_schedule(const struct problem *problem)
{
    struct schedule schedule =
        channel_grid_pick(&depthwise_family, problem, most_pixels(problem->target));
    schedule.values[WEIGHT_IMAGE] =
        fits_image(problem) &&
        weight_image_pays(problem->target, problem->root->shape.dims[3].literal);
    return schedule;
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    const struct node *root = problem->root;
    struct sliding conv;
    if (problem->inner || root->primitive != PRIM_CONV || !sliding_of(root, &conv))
        return false;
    struct layer layer = layer_of(problem, root);
    if (!size_is(conv.channels, 1) || !layer_is_channelwise(&layer) || layer_packs_panels(&layer) ||
        !decide_at_most(size_mul(node_count(root->inputs[0]), conv.outputs), INT32_MAX - 1))
        return false;
    *schedule = usual_schedule(problem);
    *preferred = layer_prefers_channelwise(&layer);
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known = usual_schedule(problem);
    channel_grid_list(&known, problem, arena, schedules);
    known.values[WEIGHT_IMAGE] ^= 1;
    if (fits_image(problem))
        list_push(arena, schedules, known);
}

// The input with each channel repeated by the depth multiplier: a view, which the loads take in.
static struct node *repeated_input(struct graph *graph, const struct node *root)
{
    struct node *input = root->inputs[0];
    struct extents shape = input->shape;
    struct size count = node_count(input);
    int64_t multiplier = root->shape.dims[3].literal / shape.dims[3].literal;
    if (multiplier == 1)
        return input;
    shape.dims[3] = root->shape.dims[3];
    input = ir_broadcast(graph, ir_reshape(graph, input, EXTENTS(count, 1)),
                         EXTENTS(count, multiplier));
    return ir_reshape(graph, input, shape);
}

struct node *depthwise_weights(struct graph *graph, const struct problem *problem)
{
    struct layer layer = layer_of(problem, problem->root);
    struct node *packed = pack_channelwise(graph, &layer);
    return fits_image(problem) ? weight_image(graph, packed, layer_taps(&layer)) : packed;
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    struct layer layer = layer_of(problem, root);
    struct node *operands[] = {repeated_input(graph, root), depthwise_weights(graph, problem)};
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[INPUT].reads = window_tile_reads(root);
    if (layer.weights->is_constant)
        stage.operands[WEIGHTS] = packed_policy(&layer);
    if (schedule->values[WEIGHT_IMAGE])
        stage.operands[WEIGHTS].use = OPERAND_IMAGE;
    return ir_stage(graph, &stage, root->shape, operands, 2);
}

static void write_depthwise(struct writer *writer, const struct node *node)
{
    const int *values = node->stage->schedule->values;
    if (values[WEIGHT_IMAGE]) {
        weight_image_write(writer, WEIGHTS);
        writer_define_text(writer, "READ_WEIGHTS(tap, c)",
                           "READ_TEXEL(read_imagef, tap, (uint)(c) / 4)");
    } else {
        depthwise_load_weights(writer, node, WEIGHTS, values[GRID_N0]);
    }
    channel_grid_write(writer, node);
}

const struct family depthwise_family = {
    .name = "depthwise",
    .parameters = {"m0", "n0", "span", "group_items", "weight_image"},
    .method = METHOD_DIRECT,
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_depthwise,
};
