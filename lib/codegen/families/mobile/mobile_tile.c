#include "codegen/families/mobile/mobile_tile.h"

#include "codegen/families/common/weight_image.h"

extern const char skeleton_mobile_factors[], skeleton_mobile_right_buffer[],
    skeleton_mobile_right_image[], skeleton_mobile_right_unpacked[], skeleton_mobile_block_alone[],
    skeleton_mobile_block_shared[], skeleton_mobile_gemm[];

enum { INPUT, RIGHT };

// The items whose columns lie side by side in a panel.
static int interleave(const int *values)
{
    return values[MOBILE_SUBGROUP] ? values[MOBILE_ITEMS] : 1;
}

static int64_t panel_width(const int *values)
{
    return (int64_t)interleave(values) * values[MOBILE_N0];
}

static bool is_packed(const struct mobile_product *product)
{
    return product->problem->root->inputs[1]->is_constant;
}

int64_t mobile_right_width(const struct mobile_product *product, const int *values)
{
    return is_packed(product) ? panel_width(values) : product->sizes.outputs;
}

// [parts, panels, taps * channels, panel_width], with each tap's channels padded to whole blocks.
static struct node *packed_right(struct graph *graph, struct node *right,
                                 const struct sliding *sizes, const int *values)
{
    int64_t parts = sliding_parts(sizes), taps = sliding_taps(sizes);
    int64_t channels = round_up(sizes->channels, values[MOBILE_K0]);
    right = ir_reshape(graph, right, SHAPE(parts, taps, sizes->channels, sizes->outputs));
    right = ir_pad_to_multiple(graph, right, 2, values[MOBILE_K0]);
    right = ir_reshape(graph, right, SHAPE(parts, taps * channels, sizes->outputs));
    return pack_panels(graph, right, panel_width(values));
}

struct node *mobile_stage(struct graph *graph, struct stage stage,
                          const struct mobile_product *product, struct node *input,
                          struct node *right, struct shape shape)
{
    const struct sliding *sizes = &product->sizes;
    const int *values = stage.schedule->values;
    int64_t panels = ceil_div(sizes->outputs, panel_width(values));
    struct operand_policy *policies = stage.operands;
    policies[INPUT].reads = (int)min64(sliding_taps(sizes) * panels, 1024);
    policies[RIGHT].reads = (int)min64(ceil_div(sliding_rows(sizes), values[MOBILE_M0]), 1024);
    if (is_packed(product)) {
        right = packed_right(graph, right, sizes, values);
        policies[RIGHT].use = values[MOBILE_IMAGE] ? OPERAND_IMAGE : OPERAND_DENSE;
        policies[RIGHT].storage = product->allows_half ? STORAGE_ANY : STORAGE_SINGLE;
    }
    if (values[MOBILE_IMAGE])
        right = weight_image(graph, right, sliding_parts(sizes) * panels);
    return ir_stage(graph, &stage, shape, (struct node *[]){input, right}, 2);
}

static void write_right(struct writer *writer, const struct mobile_product *product,
                        const int *values)
{
    const struct sliding *sizes = &product->sizes;
    int64_t parts = sliding_parts(sizes), taps = sliding_taps(sizes);
    int64_t channels = round_up(sizes->channels, values[MOBILE_K0]);
    int64_t panels = ceil_div(sizes->outputs, panel_width(values));
    writer_define(writer, "PADDED_CHANNELS", channels);
    writer_define(writer, "PANELS", panels);
    if (values[MOBILE_IMAGE]) {
        weight_image_write(writer, RIGHT);
        writer_skeleton(writer, skeleton_mobile_right_image);
        return;
    }
    struct shape view = is_packed(product)
                            ? SHAPE(parts, panels, taps, channels, panel_width(values))
                            : SHAPE(parts, taps, sizes->channels, sizes->outputs);
    writer_load(writer, "load_right", RIGHT,
                (struct access){view, view.rank - 1, values[MOBILE_N0]});
    writer_skeleton(writer, is_packed(product) ? skeleton_mobile_right_buffer
                                               : skeleton_mobile_right_unpacked);
}

void mobile_write_tile(struct writer *writer, const struct node *node,
                       const struct mobile_product *product, int64_t row_items)
{
    const struct sliding *s = &product->sizes;
    const int *values = node->stage->schedule->values;
    int load_width = values[MOBILE_SUBGROUP] ? 1 : values[MOBILE_K0];
    int64_t column_items = ceil_div(s->outputs, panel_width(values)) * interleave(values);
    struct shape view = SHAPE(s->batch, s->images, s->in[0], s->in[1], s->groups, s->channels);

    sliding_define(writer, s);
    writer_define(writer, "LOAD_WIDTH", load_width);
    writer_define(writer, "INTERLEAVE", interleave(values));
    writer_define(writer, "COLUMN_ITEMS", column_items);
    writer_define(writer, "ITEMS", row_items * column_items);
    writer_load(writer, "load_input", INPUT, (struct access){view, 5, load_width});
    writer_skeleton(writer, skeleton_mobile_factors);
    write_right(writer, product, values);
    writer_grid(writer, ceil_div(row_items * column_items, values[MOBILE_ITEMS]),
                values[MOBILE_ITEMS]);
}

void mobile_write_gemm(struct writer *writer, const struct node *node,
                       const struct mobile_product *product)
{
    const struct sliding *sizes = &product->sizes;
    const int *values = node->stage->schedule->values;
    int64_t rows = sliding_rows(sizes), row_tiles = ceil_div(rows, values[MOBILE_M0]);
    mobile_write_tile(writer, node, product, sliding_parts(sizes) * row_tiles);
    writer_define(writer, "ROWS", rows);
    writer_define(writer, "ROW_TILES", row_tiles);
    struct shape view = SHAPE(sizes->batch, rows, sizes->groups, sizes->outputs);
    writer_store(writer, "store", (struct access){view, 3, values[MOBILE_N0]});
    writer_skeleton(writer, values[MOBILE_SUBGROUP] ? skeleton_mobile_block_shared
                                                    : skeleton_mobile_block_alone);
    writer_skeleton(writer, skeleton_mobile_gemm);
}
