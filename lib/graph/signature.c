#include "graph/signature.h"

static void sign(struct signature *signature, int64_t word)
{
    signature->words[signature->count++] = word;
}

static void sign_all(struct signature *signature, const int64_t *words, int count)
{
    for (int i = 0; i < count; i++)
        sign(signature, words[i]);
}

static void sign_sizes(struct signature *signature, const struct size *sizes, int count)
{
    for (int i = 0; i < count; i++)
        sign(signature, size_word(sizes[i]));
}

static void sign_axes(struct signature *signature, const int *axes, int count)
{
    for (int i = 0; i < count; i++)
        sign(signature, axes[i]);
}

static void sign_window(struct signature *signature, const struct window *window)
{
    sign_all(signature, window->size, 2);
    sign_all(signature, window->stride, 2);
    sign_all(signature, window->dilation, 2);
    sign_sizes(signature, window->pad_before, 2);
    sign_sizes(signature, window->pad_after, 2);
}

static void sign_attributes(struct signature *signature, const struct node *node)
{
    int input_rank = node->input_count ? node->inputs[0]->shape.rank : 0;
    switch (node->primitive) {
    case PRIM_INPUT:
        sign(signature, node->input_index);
        if (!size_is(node->input_start, 0))
            sign(signature, size_word(node->input_start));
        break;
    case PRIM_LITERAL:
        sign(signature, node->literal.integer);
        break;
    case PRIM_SIZE:
        sign(signature, size_word(node->size));
        break;
    case PRIM_POINTWISE:
    case PRIM_ROI_POOL:
        sign(signature, node->op);
        break;
    case PRIM_STRIDED:
        sign_axes(signature, node->strided.from, input_rank);
        sign_sizes(signature, node->strided.start, input_rank);
        sign_all(signature, node->strided.step, input_rank);
        break;
    case PRIM_PAD:
        sign_sizes(signature, node->pad_before, input_rank);
        break;
    case PRIM_CONCAT:
        sign(signature, node->concat_axis);
        break;
    case PRIM_GATHER:
        sign_axes(signature, node->gather.from, input_rank);
        break;
    case PRIM_REDUCE:
        sign(signature, node->reduce.op);
        sign(signature, node->reduce.axes);
        break;
    case PRIM_POOL:
        sign_window(signature, &node->pool.window);
        sign(signature, node->pool.kind);
        break;
    case PRIM_CONV:
        sign_window(signature, &node->conv.window);
        sign(signature, node->conv.groups);
        sign(signature, node->conv.method);
        break;
    case PRIM_MATMUL:
        if (node->is_fourier)
            sign(signature, 1);
        break;
    case PRIM_ATTENTION:
        sign(signature, node->zeroes_nan_rows);
        break;
    case PRIM_TOPK:
        sign(signature, node->topk_largest);
        break;
    case PRIM_SCATTER:
        sign(signature, node->scatter.combines);
        sign(signature, node->scatter.op);
        break;
    case PRIM_RECURRENCE:
        sign(signature, node->cell);
        break;
    case PRIM_PACK:
    case PRIM_UNPACK:
        sign(signature, 2 * node->fields.bits + node->fields.flips);
        break;
    case PRIM_SUPPRESS:
        sign(signature, size_word(node->suppress.most));
        sign(signature, node->suppress.is_centred);
        break;
    default:
        break;
    }
}

struct signature node_signature(const struct node *node)
{
    struct signature signature = {
        4, {node->primitive, node->dtype, node->input_count, node->shape.rank}};
    sign_sizes(&signature, node->shape.dims, node->shape.rank);
    sign_attributes(&signature, node);
    if (node->encoding.kind != ENCODING_NONE)
        sign(&signature, node->encoding.kind);
    return signature;
}
