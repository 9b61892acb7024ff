// Roots whose operands are both bytes. With zero points a and b, and padding that reads as a,
//
//     sum (x - a)(w - b)  =  sum x w  -  a sum w  -  b sum (x - a)
//
// so a kernel multiplies the bytes as they are, and its consumers do the rest. Sums may wrap on the
// way, and still end exact.
#include "base/util.h"
#include "graph/build.h"
#include "graph/query.h"
#include "passes/quantized/rewrites.h"
#include "passes/stage.h"

// Terms are at most 255 * 255, and a sum must fit an int32, or the 24 bits of a float.
enum { MOST_INTEGER_TERMS = 1 << 15, MOST_FLOAT_TERMS = 1 << 8 };

// Steps that take one element for each row of a side's results.
static const int64_t one_of_all[MAX_RANK], one_of_each_filter[MAX_RANK] = {1},
                                           one_of_each_row[MAX_RANK] = {1, 1, 0},
                                           one_of_each_column[MAX_RANK] = {1, 0, 1};

struct product {
    struct graph *graph;
    const struct node *root;
    struct word_form form;
    struct coded left, right;
    bool is_conv;
};

// Shaped to broadcast against the root's result.
static struct node *left_setting(const struct product *product, struct node *setting)
{
    return sampled(product->graph, setting, product->is_conv ? one_of_all : one_of_each_row);
}

static struct node *along_outputs(const struct product *product, struct node *x)
{
    return product->is_conv ? ir_reshape(product->graph, x, EXTENTS(product->root->shape.dims[3]))
                            : x;
}

static struct node *right_setting(const struct product *product, struct node *setting)
{
    return along_outputs(product,
                         sampled(product->graph, setting,
                                 product->is_conv ? one_of_each_filter : one_of_each_column));
}

static struct node *with_sign(struct graph *graph, struct node *bytes, enum dtype dtype)
{
    return bytes && bytes->dtype != dtype ? flipped(graph, bytes) : bytes;
}

// No kernel makes a graph's input, and so none could flip it on the way. Its reader flips words.
static bool flips_as_words(const struct product *product, const struct node *bytes,
                           enum dtype dtype)
{
    return bytes->dtype != dtype && under_views(bytes)->primitive == PRIM_INPUT &&
           size_factor(bytes->shape.dims[bytes->shape.rank - 1]) %
                   (int64_t)dtype_size(product->form.word) ==
               0;
}

// Along the last axis, and padded with zeros. The host flips a constant as it packs it.
static struct node *as_words(const struct product *product, struct node *bytes, enum dtype dtype)
{
    struct graph *graph = product->graph;
    enum dtype word = product->form.word;
    if (bytes && flips_as_words(product, bytes, dtype))
        return ir_binary(graph, SCALAR_BIT_XOR,
                         ir_pack(graph, bytes, word, (struct fields){8, false}),
                         ir_integer(graph, word, word == DTYPE_U16 ? 0x8080 : -0x7f7f7f80));
    bytes = bytes && !bytes->is_constant ? with_sign(graph, bytes, dtype) : bytes;
    if (!bytes)
        return NULL;
    struct fields fields = {8, bytes->dtype != dtype};
    int last = bytes->shape.rank - 1, count = fields_in(word, fields);
    struct size extent = bytes->shape.dims[last], after[MAX_RANK] = {0};
    after[last] = size_within(size_sub(size_round_up(extent, count), extent), 0, count - 1);
    bytes = ir_pad(graph, bytes, (struct size[MAX_RANK]){0}, after,
                   ir_integer(graph, bytes->dtype, fields.flips ? 128 : 0));
    if (bytes && bytes->primitive == PRIM_PAD)
        bytes->prepares = true;
    return ir_pack(graph, bytes, word, fields);
}

// An image's channels as [groups, channels of one].
static struct node *in_groups(const struct product *product, struct node *x)
{
    const struct size *dims = x->shape.dims;
    int64_t groups = product->root->conv.groups;
    return ir_reshape(product->graph, x,
                      EXTENTS(dims[0], dims[1], dims[2], groups, size_div(dims[3], groups)));
}

static struct node *as_image(struct graph *graph, struct node *x)
{
    const struct size *dims = x ? x->shape.dims : NULL;
    return x ? ir_reshape(graph, x, EXTENTS(dims[0], dims[1], dims[2], size_mul(dims[3], dims[4])))
             : NULL;
}

static struct node *left_words(const struct product *product)
{
    struct node *codes = product->left.codes;
    if (!product->is_conv || product->root->conv.groups == 1)
        return as_words(product, codes, product->form.left);
    return as_image(product->graph,
                    as_words(product, in_groups(product, codes), product->form.left));
}

static struct node *right_words(const struct product *product)
{
    static const int to_last[2][4] = {{0, 2, 1}, {0, 2, 3, 1}},
                     back[2][4] = {{0, 2, 1}, {0, 3, 1, 2}};
    struct node *codes =
        ir_transpose(product->graph, product->right.codes, to_last[product->is_conv]);
    return ir_transpose(product->graph, as_words(product, codes, DTYPE_I8), back[product->is_conv]);
}

static bool has_padding(const struct node *root)
{
    const struct window *window = &root->conv.window;
    for (int axis = 0; root->primitive == PRIM_CONV && axis < 2; axis++)
        if (!size_is(window->pad_before[axis], 0) || !size_is(window->pad_after[axis], 0))
            return true;
    return false;
}

static struct node *root_on(const struct product *product, struct node *const *inputs, int count,
                            enum dtype dtype, struct encoding encoding)
{
    struct node model = *product->root;
    model.input_count = count;
    model.dtype = dtype;
    model.encoding = encoding;
    model.ends_operator = false;
    return ir_clone(product->graph, &model, inputs);
}

static struct node *dot_products(const struct product *product, struct node *left_zero)
{
    struct graph *graph = product->graph;
    struct node *inputs[] = {left_words(product), right_words(product), NULL};
    bool is_padded = has_padding(product->root);
    if (is_padded) {
        struct node *zero = ir_reshape(graph, left_zero, EXTENTS(1));
        zero = ir_broadcast(graph, zero, EXTENTS((int64_t)dtype_size(product->form.word)));
        inputs[2] = as_words(product, zero, product->form.left);
    }
    return root_on(product, inputs, 2 + is_padded, DTYPE_I32,
                   (struct encoding){.kind = ENCODING_WORDS});
}

// Of the right side's codes, once they are signed, for each output.
static struct node *right_sums(const struct product *product)
{
    struct graph *graph = product->graph;
    struct node *codes = product->right.codes;
    struct node *sums =
        ir_reduce(graph, SCALAR_ADD, ir_cast(graph, codes, DTYPE_I32), product->is_conv ? 14 : 2);
    if (sums && codes->dtype == DTYPE_U8) {
        struct size terms = product->is_conv ? size_div(node_count(codes), codes->shape.dims[0])
                                             : codes->shape.dims[1];
        sums = ir_binary(graph, SCALAR_SUB, sums, ir_size(graph, DTYPE_I32, size_mul(terms, 128)));
    }
    return along_outputs(product, sums);
}

// Sums over each group's window, repeated for the group's outputs.
static struct node *window_sums(const struct product *product, struct node *steps)
{
    struct graph *graph = product->graph;
    const struct node *root = product->root;
    const struct size *out = root->shape.dims;
    int64_t groups = root->conv.groups;
    const int64_t *size = root->conv.window.size;
    struct node *x = as_image(graph, ir_reduce(graph, SCALAR_ADD, in_groups(product, steps), 16));
    struct node *ones =
        ir_broadcast(graph, ir_real(graph, DTYPE_F32, 1), EXTENTS(groups, 1, size[0], size[1]));
    x = ir_conv(graph, ir_cast(graph, x, DTYPE_F32), ones, &root->conv.window, groups, METHOD_ANY);
    if (x && x->primitive == PRIM_CONV)
        x->encoding.kind = ENCODING_WHOLE;
    x = ir_reshape(graph, ir_cast(graph, x, DTYPE_I32), EXTENTS(out[0], out[1], out[2], groups, 1));
    return as_image(
        graph,
        ir_broadcast(graph, x, EXTENTS(out[0], out[1], out[2], groups, size_div(out[3], groups))));
}

// Of the left side's codes less their zero point, for each result.
static struct node *left_sums(const struct product *product)
{
    struct graph *graph = product->graph;
    struct node *steps = ir_dequantize(graph, product->left.codes, product->left.zero,
                                       ir_integer(graph, DTYPE_I32, 1));
    if (!steps)
        return NULL;
    return product->is_conv ? window_sums(product, steps) : ir_reduce(graph, SCALAR_ADD, steps, 4);
}

static struct node *less_product(struct graph *graph, struct node *sums, struct node *zero,
                                 struct node *other_sums)
{
    return ir_binary(graph, SCALAR_SUB, sums,
                     ir_binary(graph, SCALAR_MUL, ir_cast(graph, zero, DTYPE_I32), other_sums));
}

static struct node *sums_of_words(const struct product *product)
{
    struct graph *graph = product->graph;
    struct node *left_zero =
        with_sign(graph, left_setting(product, product->left.zero), product->form.left);
    struct node *right_zero =
        with_sign(graph, right_setting(product, product->right.zero), DTYPE_I8);
    if (!left_zero || !right_zero)
        return NULL;
    struct node *sums = dot_products(product, left_zero);
    if (!node_is_number(left_zero, 0))
        sums = less_product(graph, sums, left_zero, right_sums(product));
    if (!node_is_number(right_zero, 0))
        sums = less_product(graph, sums, right_zero, left_sums(product));
    return sums;
}

// A channel has no neighbour to make a word with, and so few terms that floats sum them exactly.
static bool is_depthwise(const struct product *product)
{
    const struct node *root = product->root, *weights = root->inputs[1];
    return product->is_conv && size_is(weights->shape.dims[1], 1) &&
           root->shape.dims[3].literal < PRODUCT_MULTIPLIER * root->conv.groups &&
           root->conv.window.size[0] * root->conv.window.size[1] <= MOST_FLOAT_TERMS;
}

static struct node *sums_of_floats(const struct product *product)
{
    struct graph *graph = product->graph;
    struct coded right = product->right;
    struct node *one = ir_real(graph, DTYPE_F32, 1);
    right.scale = ir_broadcast(graph, one, right.codes->shape);
    struct encoding encoding = {0};
    struct node *inputs[] = {ir_dequantize(graph, product->left.codes, product->left.zero, one),
                             right.codes->is_constant && right.zero->is_constant
                                 ? decoded_weights(graph, product->root, right, &encoding)
                                 : ir_dequantize(graph, right.codes, right.zero, one)};
    encoding.kind = ENCODING_WHOLE;
    return root_on(product, inputs, 2, DTYPE_F32, encoding);
}

static bool is_even_along(const struct coded *coded, unsigned axes)
{
    return is_byte(coded->codes->dtype) &&
           !((axes_that_vary(coded->zero) | axes_that_vary(coded->scale)) & axes);
}

// Four-bit weights would double as bytes. An integer root wraps by its definition.
static bool has_integer_sums(const struct product *product)
{
    const struct node *root = product->root, *right = root->inputs[1];
    struct size terms =
        product->is_conv ? size_div(node_count(right), right->shape.dims[0]) : right->shape.dims[1];
    return is_even_along(&product->left, product->is_conv ? 15 : 4) &&
           is_even_along(&product->right, product->is_conv ? 14 : 2) &&
           (!product->is_conv || root->conv.method == METHOD_ANY) &&
           (root->dtype == DTYPE_I32 ||
            (under_views(product->right.codes)->primitive != PRIM_UNPACK &&
             size_at_most(terms, MOST_INTEGER_TERMS)));
}

// Taps in depth, and those of a very long window, are gathered. A place out of range gives 0, so
// the codes are gathered relative to their zero point.
static bool gathered_codes(struct graph *graph, struct node *x, struct coded *coded)
{
    const struct node *gather = under_views(x);
    if (gather->primitive != PRIM_GATHER || gather->is_constant ||
        !coded_of(graph, gather->inputs[0], coded) || !is_byte(coded->codes->dtype) ||
        !is_uniform(coded->zero) || !is_uniform(coded->scale))
        return false;
    struct node *zero = as_scalar(graph, coded->zero);
    struct node model = *gather, *inputs[1 + MAX_RANK];
    model.dtype = coded->codes->dtype;
    model.ends_operator = false;
    inputs[0] = ir_binary(graph, SCALAR_BIT_XOR, coded->codes, zero);
    for (int i = 1; i < gather->input_count; i++)
        inputs[i] = gather->inputs[i];
    struct node *codes = ir_binary(graph, SCALAR_BIT_XOR, ir_clone(graph, &model, inputs), zero);
    *coded = (struct coded){same_views(graph, x, codes), ir_broadcast(graph, zero, x->shape),
                            ir_broadcast(graph, as_scalar(graph, coded->scale), x->shape)};
    return coded->codes && coded->zero && coded->scale;
}

struct node *with_integer_sums(struct rewriter *rewriter, struct node *node)
{
    struct graph *graph = rewriter->graph;
    struct product product = {graph, node, rewriter->form, .is_conv = node->primitive == PRIM_CONV};
    if (node->is_constant || (!product.is_conv && node->primitive != PRIM_MATMUL) ||
        !coded_of(graph, node->inputs[1], &product.right) ||
        !(coded_of(graph, node->inputs[0], &product.left) ||
          (product.is_conv && gathered_codes(graph, node->inputs[0], &product.left))) ||
        !has_integer_sums(&product))
        return node;
    struct node *sums = is_depthwise(&product) ? sums_of_floats(&product) : sums_of_words(&product);
    if (node->dtype == DTYPE_I32)
        return ir_cast(graph, sums, DTYPE_I32);
    struct node *scale = ir_binary(graph, SCALAR_MUL, left_setting(&product, product.left.scale),
                                   right_setting(&product, product.right.scale));
    return ir_cast(graph, ir_binary(graph, SCALAR_MUL, ir_cast(graph, sums, DTYPE_F32), scale),
                   node->dtype);
}
