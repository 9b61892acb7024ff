#include "codegen/families/mobile/mobile_tile.h"

#include "codegen/families/common/weight_image.h"

extern const char skeleton_mobile_factors[], skeleton_mobile_right_buffer[],
    skeleton_mobile_right_image[], skeleton_mobile_right_unpacked[], skeleton_mobile_block_alone[],
    skeleton_mobile_block_shared[], skeleton_mobile_gemm[];

enum { INPUT, RIGHT };

// The items that share their rows.
static int interleave(const int *values)
{
    return values[MOBILE_SUBGROUP] ? values[MOBILE_ITEMS] : 1;
}

// The columns that they cover.
static int64_t span(const int *values)
{
    return (int64_t)interleave(values) * values[MOBILE_N0];
}

struct node *mobile_stage(struct graph *graph, struct stage stage,
                          const struct mobile_product *product, struct node *input,
                          struct node *right, struct extents shape)
{
    const struct sliding *sizes = &product->sizes;
    const int *values = stage.schedule->values;
    int64_t passes = ceil_div(size_typical(sizes->outputs), span(values));
    struct operand_policy *policies = stage.operands;
    policies[INPUT].reads = (int)min64(sliding_taps(sizes) * passes, 1024);
    if (product->layer.weights->is_constant)
        policies[RIGHT] = packed_policy(&product->layer);
    policies[RIGHT].reads =
        (int)min64(ceil_div(size_typical(sliding_rows(sizes)), values[MOBILE_M0]), 1024);
    if (right && mobile_packs_image(product))
        right = weight_image(graph, right, right->shape.dims[0].literal);
    if (values[MOBILE_IMAGE])
        policies[RIGHT].use = OPERAND_IMAGE;
    return ir_stage(graph, &stage, shape, (struct node *[]){input, right}, 2);
}

static void write_right(struct writer *writer, const struct mobile_product *product,
                        const int *values)
{
    const struct layer *layer = &product->layer;
    struct packing packing = mobile_packing(layer);
    int64_t taps = layer_taps(layer);
    struct size panels = size_ceil_div(layer->outputs, packing.panel_width);
    bool is_packed = layer->weights->is_constant;
    writer_define(writer, "PADDED_CHANNELS", size_round_up(packing.tap_depth, values[MOBILE_K0]));
    writer_define(writer, "PANELS", panels);
    writer_define(writer, "PANEL_WIDTH", packing.panel_width);
    if (values[MOBILE_IMAGE]) {
        weight_image_write(writer, RIGHT);
        writer_skeleton(writer, skeleton_mobile_right_image);
        return;
    }
    struct extents view =
        is_packed ? EXTENTS(layer->parts, panels, taps, packing.tap_depth, packing.panel_width)
                  : EXTENTS(layer->parts, taps, layer->channels, layer->outputs);
    writer_load(writer, "load_right", RIGHT,
                (struct access){view, view.rank - 1, values[MOBILE_N0]});
    writer_skeleton(writer,
                    is_packed ? skeleton_mobile_right_buffer : skeleton_mobile_right_unpacked);
}

void mobile_write_tile(struct writer *writer, const struct node *node,
                       const struct mobile_product *product, struct size row_items)
{
    const struct sliding *s = &product->sizes;
    const int *values = node->stage->schedule->values;
    int load_width = values[MOBILE_SUBGROUP] ? 1 : values[MOBILE_K0];
    struct size column_items =
        size_mul(size_ceil_div(s->outputs, span(values)), interleave(values));
    struct size items = size_mul(row_items, column_items);
    struct extents view = EXTENTS(s->batch, s->images, s->in[0], s->in[1], s->groups, s->channels);

    sliding_define(writer, s);
    writer_define(writer, "LOAD_WIDTH", load_width);
    writer_define(writer, "INTERLEAVE", interleave(values));
    writer_define_divisor(writer, "COLUMN_ITEMS", column_items);
    writer_define(writer, "ITEMS", items);
    writer_load(writer, "load_input", INPUT, (struct access){view, 5, load_width});
    writer_skeleton(writer, skeleton_mobile_factors);
    write_right(writer, product, values);
    writer_grid(writer, size_ceil_div(items, values[MOBILE_ITEMS]), values[MOBILE_ITEMS]);
}

void mobile_write_gemm(struct writer *writer, const struct node *node,
                       const struct mobile_product *product)
{
    const struct sliding *sizes = &product->sizes;
    const int *values = node->stage->schedule->values;
    struct size rows = sliding_rows(sizes), row_tiles = size_ceil_div(rows, values[MOBILE_M0]);
    mobile_write_tile(writer, node, product, size_mul(sliding_parts(sizes), row_tiles));
    writer_define(writer, "ROWS", rows);
    writer_define_divisor(writer, "ROW_TILES", row_tiles);
    writer_define(writer, "IS_ONE_LINE", size_is(rows, sizes->out[1]));
    struct extents view = EXTENTS(sizes->batch, rows, sizes->groups, sizes->outputs);
    writer_store(writer, "store", (struct access){view, 3, values[MOBILE_N0]});
    writer_skeleton(writer, values[MOBILE_SUBGROUP] ? skeleton_mobile_block_shared
                                                    : skeleton_mobile_block_alone);
    writer_skeleton(writer, skeleton_mobile_gemm);
}
