#include "codegen/families/mobile/mobile_tile.h"

#include "base/drivers.h"
#include "codegen/families/common/weight_image.h"
#include "codegen/families/common/words.h"

extern const char skeleton_mobile_factors[], skeleton_mobile_registers[], skeleton_mobile_alone[],
    skeleton_mobile_subgroup[], skeleton_mobile_left_plain[], skeleton_mobile_left_any[],
    skeleton_mobile_right_panels[], skeleton_mobile_right_image[], skeleton_mobile_right_any[],
    skeleton_mobile_sums[], skeleton_mobile_gemm[], skeleton_mobile_terms_floats[],
    skeleton_mobile_terms_words[], skeleton_mobile_dot_khr[], skeleton_mobile_dot_arm[],
    skeleton_mobile_dot_qcom[];

enum { INPUT, RIGHT, PADDING };
// In operators: a bias, a residual and a clip.
enum { SHORT_STORE = 4 };

// The columns that the items with the same cursor on the right side cover.
static int64_t span(const int *values)
{
    return (int64_t)mobile_lanes(values) * values[MOBILE_N0];
}

// A product's cursors point at a pixel of padding. A direct convolution selects zeros, or its word.
static struct node *padding_for(struct graph *graph, const struct mobile_product *product)
{
    const struct node *root = product->problem->root;
    if (!sliding_is_padded(&product->sizes) || (!product->is_gemm && !has_words(root)))
        return NULL;
    return padding_of(graph, root, size_round_up(product->sizes.channels, 4));
}

static struct node *shaped_for_image(struct graph *graph, const struct mobile_product *product,
                                     struct node *panels)
{
    return panels && mobile_packs_image(product)
               ? weight_image(graph, panels, panels->shape.dims[0].literal)
               : panels;
}

struct node *mobile_panels(struct graph *graph, const struct mobile_product *product)
{
    const struct layer *layer = &product->layer;
    return shaped_for_image(graph, product, pack_panels(graph, layer, mobile_packing(layer)));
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
    right = shaped_for_image(graph, product, right);
    if (values[MOBILE_IMAGE])
        policies[RIGHT].use = OPERAND_IMAGE;
    policies[PADDING] = (struct operand_policy){OPERAND_DENSE, STORAGE_SINGLE, 0};
    struct node *operands[] = {input, right, padding_for(graph, product)};
    return ir_stage(graph, &stage, shape, operands, operands[PADDING] ? 3 : 2);
}

static const char *type_name(enum dtype dtype)
{
    return dtype == DTYPE_F16 ? "half" : dtype == DTYPE_I32 ? "int" : "float";
}

// Where the rows are one line of pixels, the elements between them; otherwise 0.
static int64_t row_pitch(struct writer *writer, const struct sliding *sizes, struct extents view,
                         const int *values)
{
    enum { X_AXIS = 3 };
    struct plain_operand rows;
    if (!sliding_is_pointwise(sizes) || !size_is(sliding_rows(sizes), sizes->out[1]) ||
        size_least(sizes->out[1]) < values[MOBILE_M0] ||
        !writer_is_plain(writer, INPUT, (struct access){view, X_AXIS, 1}, &rows))
        return 0;
    return rows.step;
}

static struct access left_access(const struct sliding *s, const int *values)
{
    struct extents view = EXTENTS(s->batch, s->images, s->in[0], s->in[1], s->groups, s->channels);
    return (struct access){view, 5, values[MOBILE_SUBGROUP] ? 1 : values[MOBILE_K0]};
}

static bool left_is_plain(struct writer *writer, const struct mobile_product *product,
                          const int *values, struct plain_operand *plain)
{
    return product->is_gemm &&
           writer_is_plain(writer, INPUT, left_access(&product->sizes, values), plain) &&
           plain->step == 1 &&
           (plain->dtype == DTYPE_F32 || plain->dtype == DTYPE_F16 || plain->dtype == DTYPE_I32);
}

// Only fusion knows whether the input is computed. It is then held in floats, of which a block
// that was sized for halves would not fit the registers.
static void shorten_blocks(struct writer *writer, const struct mobile_product *product, int *values)
{
    if (values[MOBILE_HALF_MATH] && !values[MOBILE_SUBGROUP] && values[MOBILE_K0] > 4 &&
        !left_is_plain(writer, product, values, &(struct plain_operand){0}))
        values[MOBILE_K0] = 4;
}

static void write_left(struct writer *writer, const struct node *node,
                       const struct mobile_product *product, const int *values)
{
    const struct sliding *s = &product->sizes;
    struct access access = left_access(s, values);
    struct plain_operand plain;
    writer_define(writer, "LOAD_WIDTH", access.width);
    if (!left_is_plain(writer, product, values, &plain)) {
        writer_define(writer, "ROW_PITCH", 0);
        padding_define(writer, node, PADDING);
        writer_load(writer, "load_input", INPUT, access);
        writer_skeleton(writer, skeleton_mobile_left_any);
        return;
    }
    writer_define(writer, "ROW_PITCH", row_pitch(writer, s, access.view, values));
    writer_define_text(writer, "LEFT_TYPE", type_name(plain.dtype));
    writer_define(writer, "LEFT_ALIGNMENT", plain.alignment);
    writer_plain(writer, "input_at", INPUT, access);
    if (sliding_is_padded(s))
        writer_plain(writer, "padding_at", PADDING,
                     (struct access){EXTENTS(size_round_up(s->channels, 4)), 0, 1});
    writer_skeleton(writer, skeleton_mobile_left_plain);
}

static void write_unpacked_right(struct writer *writer, const struct layer *layer,
                                 const int *values, int depth)
{
    struct extents view = EXTENTS(layer->parts, layer_taps(layer), layer->channels, layer->outputs);
    struct plain_operand plain;
    bool is_transposed =
        writer_is_plain(writer, RIGHT, (struct access){view, 2, 1}, &plain) && plain.step == 1;
    writer_define(writer, "RIGHT_IS_TRANSPOSED", is_transposed);
    writer_load(writer, "load_right", RIGHT,
                is_transposed
                    ? (struct access){view, 2, depth}
                    : (struct access){view, 3, values[MOBILE_SUBGROUP] ? 1 : values[MOBILE_N0]});
    writer_skeleton(writer, skeleton_mobile_right_any);
}

static void write_right(struct writer *writer, const struct mobile_product *product,
                        const int *values)
{
    const struct layer *layer = &product->layer;
    struct packing packing = mobile_packing(layer);
    struct size panels = size_ceil_div(layer->outputs, packing.panel_width);
    int depth = values[MOBILE_SUBGROUP] ? 4 : values[MOBILE_K0];
    writer_define(writer, "K1", depth);
    writer_define_repeat(writer, "EACH_TERM", depth);
    writer_define(writer, "IS_PACKED", layer->weights->is_constant);
    writer_define(writer, "PADDED_CHANNELS", packing.tap_depth);
    writer_define(writer, "PANELS", panels);
    writer_define(writer, "PANEL_WIDTH", packing.panel_width);

    if (!layer->weights->is_constant) {
        write_unpacked_right(writer, layer, values, depth);
    } else if (values[MOBILE_IMAGE]) {
        weight_image_write(writer, RIGHT);
        writer_skeleton(writer, skeleton_mobile_right_image);
    } else {
        struct extents view = EXTENTS(layer->parts, panels, layer_taps(layer), packing.tap_depth,
                                      packing.panel_width);
        writer_define_text(writer, "RIGHT_TYPE", layer->half ? "half" : "SUM");
        writer_plain(writer, "weights_at", RIGHT, (struct access){view, 4, 1});
        writer_skeleton(writer, skeleton_mobile_right_panels);
    }
}

// A device that stands in for another may have Khronos's extension, if no maker's.
static const char *dot_skeleton(const struct target *target)
{
    enum dot_product own = target->emulates_dots ? DOT_KHR : target->dot_product;
    return own == DOT_ARM    ? skeleton_mobile_dot_arm
           : own == DOT_QCOM ? skeleton_mobile_dot_qcom
                             : skeleton_mobile_dot_khr;
}

static void write_terms(struct writer *writer, const struct mobile_product *product)
{
    const struct problem *problem = product->problem;
    words_define(writer, problem);
    writer_skeleton(writer, skeleton_mobile_factors);
    writer_skeleton(writer, skeleton_mobile_registers);
    if (!has_words(problem->root)) {
        writer_skeleton(writer, skeleton_mobile_terms_floats);
        return;
    }
    if (problem->target->dot_product != DOT_NONE)
        writer_skeleton(writer, dot_skeleton(problem->target));
    writer_define(writer, "HAS_RUNS", mobile_widens_bytes(product));
    writer_define(writer, "RUN", WORDS_IN_A_RUN);
    writer_skeleton(writer, skeleton_mobile_terms_words);
}

// Intel's compiler spills around such a loop where another, which mends half sums, follows it.
static bool stores_in_a_loop(const struct writer *writer, const int *values)
{
    return writer_consumers(writer) > SHORT_STORE &&
           !(values[MOBILE_SUBGROUP] && values[MOBILE_HALF_MATH] == 2);
}

void mobile_write_tile(struct writer *writer, const struct node *node,
                       const struct mobile_product *product, struct size row_items)
{
    int *values = writer_parameters(writer);
    struct size column_teams = size_ceil_div(product->sizes.outputs, span(values));
    struct size teams = size_mul(row_items, column_teams);
    const struct target *target = product->problem->target;
    struct mobile_group group = mobile_group(product, values);
    sliding_define(writer, &product->sizes);
    writer_define_divisor_up_to(writer, "COLUMN_TEAMS", column_teams, teams);
    writer_define(writer, "TEAMS", teams);
    bool is_mesa = target_driver(target)->is_mesa;
    writer_define(writer, "IS_MESA", is_mesa);

    // Intel's compiler splits a mad of halves in two.
    writer_define_text(writer, "HALF_MAD",
                       target->kind == TARGET_INTEL && !is_mesa ? "fma" : "mad");
    writer_define(writer, "STORE_IS_LONG", stores_in_a_loop(writer, values));
    writer_define_repeat(writer, "EACH_ROW", values[MOBILE_M0]);
    writer_define(writer, "SLICES", group.slices);

    shorten_blocks(writer, product, values);
    write_terms(writer, product);
    writer_skeleton(writer,
                    values[MOBILE_SUBGROUP] ? skeleton_mobile_subgroup : skeleton_mobile_alone);
    write_left(writer, node, product, values);
    write_right(writer, product, values);
    writer_grid(writer, size_ceil_div(teams, group.items / group.slices / mobile_lanes(values)),
                group.items);
}

// Beside a tile, a Mali's registers do not hold 8 lanes of a long chain of consumers.
static int store_width(const struct writer *writer, const struct target *target, const int *values)
{
    bool is_long = target->kind == TARGET_MALI && writer_consumers(writer) > SHORT_STORE;
    return values[MOBILE_SUBGROUP] ? 1 : (int)min64(values[MOBILE_N0], is_long ? 4 : 8);
}

void mobile_write_gemm(struct writer *writer, const struct node *node,
                       const struct mobile_product *product)
{
    const struct sliding *sizes = &product->sizes;
    const int *values = node->stage->schedule->values;
    struct size rows = sliding_rows(sizes), row_tiles = size_ceil_div(rows, values[MOBILE_M0]);
    mobile_write_tile(writer, node, product, size_mul(sliding_parts(sizes), row_tiles));
    writer_define(writer, "ROWS", rows);
    writer_define_divisor_up_to(writer, "ROW_TILES", row_tiles,
                                size_mul(sliding_parts(sizes), row_tiles));
    writer_define(writer, "IS_ONE_LINE", size_is(rows, sizes->out[1]));
    struct extents view = EXTENTS(sizes->batch, rows, sizes->groups, sizes->outputs);
    int width = store_width(writer, product->problem->target, values);
    writer_define(writer, "STORE_WIDTH", width);
    writer_store(writer, "store", (struct access){view, 3, width});
    writer_skeleton(writer, skeleton_mobile_sums);
    writer_skeleton(writer, skeleton_mobile_gemm);
}
