// Quantised constants that meet floats. They stay codes in memory, and loads decode them.
//
// A root's weights are seen as [sheets, depth, outputs], a sheet being a matrix or a tap. They lie
// in panels of outputs, as words of codes along the depth. So a vector of outputs is one load,
// which serves a word's depth, and a row of a product reads each panel straight through.
#include "base/util.h"
#include "graph/build.h"
#include "graph/query.h"
#include "passes/quantized/rewrites.h"

enum { SHEETS, DEPTH, OUTPUTS };
enum { PANEL_WIDTH = 16, LONGEST_BLOCK = 256 };
// Fewer are folded, as a bias is, unless a root multiplies them.
enum { FEWEST_RESIDENT = 8 << 10 };

static struct node *padded(struct graph *graph, struct node *x, int axis, int64_t multiple)
{
    struct node *result = ir_pad_to_multiple(graph, x, axis, multiple);
    if (result && result != x)
        result->prepares = true;
    return result;
}

// A constant of [sheets, rows, outputs], as a view of its resident panels.
static struct node *in_panels(struct graph *graph, struct node *x)
{
    if (!x)
        return NULL;
    struct extents shape = x->shape;
    int64_t outputs = shape.dims[OUTPUTS].literal, width = 1;
    while (width < min64(outputs, PANEL_WIDTH))
        width *= 2;
    int64_t panels = ceil_div(outputs, width);
    x = ir_reshape(graph, padded(graph, x, OUTPUTS, width),
                   EXTENTS(shape.dims[SHEETS], shape.dims[DEPTH], panels, width));
    x = ir_resident(graph, ir_transpose(graph, x, (int[]){2, 0, 1, 3}));
    if (x)
        x->prepares = true;
    shape.dims[OUTPUTS] = SIZE(panels * width);
    x = ir_reshape(graph, ir_transpose(graph, x, (int[]){1, 2, 0, 3}), shape);
    return ir_slice(graph, x, OUTPUTS, 0, outputs, 1);
}

static int bits_of(const struct node *codes)
{
    const struct node *source = under_views(codes);
    return source->primitive == PRIM_UNPACK ? source->fields.bits
                                            : 8 * (int)dtype_size(codes->dtype);
}

// They are held unsigned, which takes the fewest instructions to decode. Sets `offset` to what that
// adds.
static struct node *resident_codes(struct graph *graph, struct node *codes, int *offset)
{
    static const int swap[] = {SHEETS, OUTPUTS, DEPTH};
    int64_t depth = codes->shape.dims[DEPTH].literal;
    struct fields fields = {bits_of(codes), false};
    if (fields.bits > 8 || depth < 8)
        return in_panels(graph, codes);
    fields.flips = codes->dtype == DTYPE_I8;
    *offset = fields.flips << (fields.bits - 1);
    struct node *x =
        padded(graph, ir_transpose(graph, codes, swap), 2, fields_in(DTYPE_I32, fields));
    x = in_panels(graph, ir_transpose(graph, ir_pack(graph, x, DTYPE_I32, fields), swap));
    x = ir_unpack(graph, ir_transpose(graph, x, swap), DTYPE_U8,
                  (struct fields){fields.bits, false});
    return ir_slice(graph, ir_transpose(graph, x, swap), DEPTH, 0, depth, 1);
}

// 0 where the whole depth has one.
static int block_of(const struct node *setting)
{
    int block = LONGEST_BLOCK;
    if (!(axes_that_vary(setting) >> DEPTH & 1))
        return 0;
    while (block > 1 && !is_even_in_blocks(setting, DEPTH, block))
        block /= 2;
    return block;
}

// A scale or a zero point, with each of its values held once.
static struct node *resident_setting(struct graph *graph, struct node *setting, enum dtype dtype,
                                     int offset)
{
    struct extents shape = setting->shape;
    unsigned varying = axes_that_vary(setting);
    int64_t block = block_of(setting);
    struct node *x =
        sampled(graph, setting, (int64_t[]){varying & 1, block, varying >> OUTPUTS & 1});
    x = ir_cast(graph, x, dtype);
    if (offset)
        x = ir_binary(graph, SCALAR_ADD, x, ir_integer(graph, dtype, offset));
    if (x && block) {
        const struct size *dims = x->shape.dims;
        x = ir_reshape(graph, in_panels(graph, x), EXTENTS(dims[0], dims[1], 1, dims[2]));
        x = ir_broadcast(graph, x, EXTENTS(dims[0], dims[1], block, dims[2]));
        x = ir_reshape(graph, x, EXTENTS(dims[0], size_mul(dims[1], block), dims[2]));
        x = ir_slice(graph, x, DEPTH, 0, shape.dims[DEPTH], 1);
    }
    return ir_broadcast(graph, x, shape);
}

static struct node *as_sheets(struct graph *graph, struct node *filters)
{
    const struct size *dims = filters->shape.dims;
    filters = ir_reshape(graph, filters, EXTENTS(dims[0], dims[1], size_mul(dims[2], dims[3])));
    return ir_transpose(graph, filters, (int[]){2, 1, 0});
}

struct node *decoded_weights(struct graph *graph, const struct node *root, struct coded weights,
                             struct encoding *encoding)
{
    bool is_conv = root->primitive == PRIM_CONV;
    if (is_conv)
        weights = (struct coded){as_sheets(graph, weights.codes), as_sheets(graph, weights.zero),
                                 as_sheets(graph, weights.scale)};
    *encoding =
        (struct encoding){ENCODING_WEIGHTS, bits_of(weights.codes), block_of(weights.scale)};
    int offset = 0;
    struct node *codes = resident_codes(graph, weights.codes, &offset);
    if (!codes)
        return NULL;
    struct node *x =
        ir_dequantize(graph, codes, resident_setting(graph, weights.zero, codes->dtype, offset),
                      resident_setting(graph, weights.scale, DTYPE_F32, 0));
    if (!is_conv)
        return x;
    return ir_reshape(graph, ir_transpose(graph, x, (int[]){2, 1, 0}), root->inputs[1]->shape);
}

// The same views, of bytes that lie as the file has them.
static struct node *resident_as_stored(struct graph *graph, struct node *codes)
{
    const struct node *source = under_views(codes);
    if (source->primitive != PRIM_UNPACK && codes == source)
        return ir_resident(graph, codes);
    struct node *input = resident_as_stored(graph, codes->inputs[0]);
    return ir_clone(graph, codes, &input);
}

static struct node *decoded_in_place(struct graph *graph, struct node *constant)
{
    struct coded coded;
    if (!constant->is_constant || typical_count(constant) < FEWEST_RESIDENT ||
        !dtype_is_float(constant->dtype) || !coded_of(graph, constant, &coded) ||
        dtype_size(coded.codes->dtype) > 2 ||
        typical_count(under_views(constant)) < FEWEST_RESIDENT)
        return constant;
    struct node *x =
        ir_dequantize(graph, resident_as_stored(graph, coded.codes), coded.zero, coded.scale);
    return ir_cast(graph, x, constant->dtype);
}

struct node *with_small_weights(struct rewriter *rewriter, struct node *node)
{
    struct graph *graph = rewriter->graph;
    bool multiplies = node->primitive == PRIM_CONV || node->primitive == PRIM_MATMUL;
    if (node->is_constant || node->encoding.kind != ENCODING_NONE ||
        (node_is_root(node) && !multiplies))
        return node;
    struct coded weights;
    if (multiplies && dtype_is_float(node->dtype) && node->inputs[1]->is_constant &&
        coded_of(graph, node->inputs[1], &weights) && dtype_size(weights.codes->dtype) <= 2)
        node->inputs[1] =
            ir_cast(graph, decoded_weights(graph, node, weights, &node->encoding), node->dtype);
    for (int i = 0; i < node->input_count; i++)
        if (!node->inputs[i] || !(node->inputs[i] = decoded_in_place(graph, node->inputs[i])))
            return NULL;
    return node;
}
