#include "codegen/families/common/winograd_stages.h"

#include "codegen/emit/dialect.h"

extern const char skeleton_winograd_input[], skeleton_winograd_input_mobile[],
    skeleton_winograd_stage[], skeleton_winograd_stage_weights[];

enum { GROUP_ITEMS = 64 };
// The output stage's operands.
enum { PRODUCTS, WEIGHTS, INPUT };

bool winograd_stages_fit(const struct sliding *conv, int tile)
{
    struct size rows = size_mul(winograd_positions(tile), winograd_tiles(conv, tile));
    return decide_at_most(size_mul(rows, size_max(conv->channels, conv->outputs)),
                          INT32_MAX / 2 - 1);
}

struct node *winograd_input_stage(struct graph *graph, const struct problem *problem,
                                  const struct schedule *schedule, int tile)
{
    struct sliding conv = sliding_sizes(problem->root);
    struct stage stage = {problem, schedule, WINOGRAD_INPUT, .is_partial = true};
    stage.operands[0].reads = tile == 2 ? 4 : 2;
    struct extents shape =
        EXTENTS(winograd_positions(tile), winograd_tiles(&conv, tile), conv.channels);
    return ir_stage(graph, &stage, shape, problem->root->inputs, 1);
}

struct node *winograd_output_stage(struct graph *graph, const struct problem *problem,
                                   const struct schedule *schedule, struct node *products)
{
    if (!products)
        return NULL;
    struct stage stage = {problem, schedule, WINOGRAD_OUTPUT, .is_partial = false};
    stage.operands[PRODUCTS] = (struct operand_policy){OPERAND_DENSE, STORAGE_SINGLE, 0};
    // The same storage as the product's, so that both read one copy.
    stage.operands[WEIGHTS] = products->stage->operands[1];
    if (stage.operands[WEIGHTS].use == OPERAND_IMAGE)
        stage.operands[WEIGHTS].use = OPERAND_DENSE;
    stage.operands[WEIGHTS].reads = stage.operands[INPUT].reads = RARELY_READ;
    struct node *operands[] = {products, products->inputs[1], problem->root->inputs[0]};
    return ir_stage(graph, &stage, problem->root->shape, operands, INPUT + 1);
}

static void write_output(struct writer *writer, const struct node *node, int tile,
                         int64_t panel_width)
{
    int64_t positions = winograd_positions(tile),
            panels = ceil_div(node->shape.dims[3].literal, panel_width);
    int64_t depth = typical_count(node->inputs[WEIGHTS]) / (positions * panels * panel_width);
    writer_define(writer, "PANEL_WIDTH", panel_width);
    writer_load(writer, "load_weight", WEIGHTS,
                (struct access){EXTENTS(positions, panels, depth, panel_width), 3, 1});
    writer_skeleton(writer, skeleton_winograd_stage_weights);
    winograd_write_output(writer, node, INPUT);
}

void winograd_write_stage(struct writer *writer, const struct node *node, int tile, int lanes,
                          int64_t panel_width)
{
    const struct problem *problem = node->stage->problem;
    struct sliding conv = sliding_sizes(problem->root);
    bool is_input = node->stage->step == WINOGRAD_INPUT;
    int64_t channels = (is_input ? conv.channels : conv.outputs).literal;
    lanes = vector_width_for(channels, lanes);
    struct extents from = node->inputs[0]->shape;
    struct size items = size_mul(winograd_tiles(&conv, tile), ceil_div(channels, lanes));

    sliding_define(writer, &conv);
    writer_define(writer, "LANES", lanes);
    writer_define_divisor_up_to(writer, "VECTORS", SIZE(ceil_div(channels, lanes)), items);
    writer_define_text(writer, "vec", "VEC(float, LANES)");
    writer_define_text(writer, "TRANSFORM", is_input ? "transform_patch" : "finish_tile");
    writer_define_text(writer, "WRITE_PATCH(at, value)", "store(ARGS, at, tile, channel, value)");
    writer_define_text(writer, "READ_PRODUCT(at)", "load_input(ARGS, at, tile, channel)");
    writer_load(writer, "load_input", 0, (struct access){from, from.rank - 1, lanes});
    writer_store(writer, "store", (struct access){node->shape, node->shape.rank - 1, lanes});
    winograd_write_transforms(writer, &conv, tile, true);
    if (is_input)
        writer_skeleton(writer, is_integrated_gpu(problem->target) ? skeleton_winograd_input_mobile
                                                                   : skeleton_winograd_input);
    else
        write_output(writer, node, tile, panel_width);
    writer_skeleton(writer, skeleton_winograd_stage);
    int group_size = (int)min64(GROUP_ITEMS, problem->target->max_group_size);
    writer_grid(writer, size_ceil_div(items, group_size), group_size);
}
