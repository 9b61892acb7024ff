#include "passes/conv_sums.h"

#include "graph/build.h"
#include "graph/codes.h"
#include "graph/query.h"
#include "graph/replace.h"
#include "graph/signature.h"
#include "passes/position.h"
#include "passes/root_pairs.h"

#include <string.h>

enum { CHANNEL_AXIS = 3, VECTOR = 8, MOST_VIEWS = 4 };

struct addend {
    struct node *conv, *bias; // the second may be NULL
};

static bool is_depthwise_or_pool(const struct node *root)
{
    return root && (root->primitive == PRIM_POOL ||
                    (root->primitive == PRIM_CONV && size_is(root->inputs[1]->shape.dims[1], 1)));
}

// One that could share a kernel with the root before it is left for that.
static bool may_merge(const struct node *conv)
{
    if (conv->primitive != PRIM_CONV || conv->users != 1 || conv->is_constant ||
        conv->conv.groups != 1 || conv->conv.method != METHOD_ANY ||
        conv->encoding.kind != ENCODING_NONE || !conv->inputs[1]->is_constant)
        return false;
    return window_reads_one_pixel(&conv->conv.window) &&
           conv->inputs[1]->shape.dims[1].literal % VECTOR == 0 &&
           !is_depthwise_or_pool(root_before(conv->inputs[0], 1));
}

static bool find_addend(struct node *node, struct addend *addend)
{
    bool has_bias =
        node_applies(node, SCALAR_ADD) && node->users == 1 && node_shows_constant(node->inputs[1]);
    *addend =
        has_bias ? (struct addend){node->inputs[0], node->inputs[1]} : (struct addend){node, NULL};
    return may_merge(addend->conv);
}

static bool are_equal_views(const struct node *a, const struct node *b)
{
    if (!is_affine_view(a) || !is_affine_view(b) || a->users != 1 || b->users != 1 ||
        !extents_equal(&a->inputs[0]->shape, &b->inputs[0]->shape))
        return false;
    struct signature first = node_signature(a), second = node_signature(b);
    return first.count == second.count &&
           memcmp(first.words, second.words, (size_t)first.count * sizeof *first.words) == 0;
}

// The pixels that it reads.
static struct node *input_of(struct graph *graph, const struct node *conv)
{
    struct node *x = conv->inputs[0];
    for (int axis = 0; axis < 2; axis++)
        if (conv->conv.window.stride[axis] > 1)
            x = ir_slice(graph, x, 1 + axis, 0, conv->shape.dims[1 + axis],
                         conv->conv.window.stride[axis]);
    return x;
}

static struct node *merge_addends(struct graph *graph, struct addend a, struct addend b)
{
    static const struct window pixel = {.size = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}};
    graph->origin = a.conv->origin;
    struct node *inputs[] = {input_of(graph, a.conv), input_of(graph, b.conv)};
    struct node *weights[] = {a.conv->inputs[1], b.conv->inputs[1]};
    struct node *both = ir_concat(graph, inputs, 2, CHANNEL_AXIS);
    struct node *sum = ir_conv(graph, both, ir_concat(graph, weights, 2, 1), &pixel, 1, METHOD_ANY);
    if (!sum || sum->primitive != PRIM_CONV || both->input_count != 2)
        return NULL;
    both->prepares = true;
    graph->origin = b.conv->origin;
    sum = a.bias ? ir_binary(graph, SCALAR_ADD, sum, a.bias) : sum;
    return b.bias ? ir_binary(graph, SCALAR_ADD, sum, b.bias) : sum;
}

// NULL unless both are the same view of a convolution and its bias.
static struct node *merged_sum(struct graph *graph, struct node *a, struct node *b, int views)
{
    if (views < MOST_VIEWS && are_equal_views(a, b)) {
        struct node *sum = merged_sum(graph, a->inputs[0], b->inputs[0], views + 1);
        return ir_clone(graph, a, &sum);
    }
    struct addend first, second;
    return find_addend(a, &first) && find_addend(b, &second) ? merge_addends(graph, first, second)
                                                             : NULL;
}

void merge_conv_sums(struct graph *graph)
{
    struct arena scratch = {0};
    struct replacements sums = replacements_for(&scratch, graph);
    for (int id = 0; id < sums.count; id++) {
        struct node *node = graph->nodes.items[id];
        if (node_applies(node, SCALAR_ADD) && !node->is_constant)
            sums.of[id] = merged_sum(graph, node->inputs[0], node->inputs[1], 0);
    }
    if (graph->nodes.count > sums.count)
        replace_everywhere(graph, sums);
    arena_free(&scratch);
}
