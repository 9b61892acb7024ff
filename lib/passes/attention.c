#include "passes/attention.h"

#include "graph/build.h"
#include "graph/query.h"
#include "passes/position.h"
#include "passes/root_pairs.h"

enum { MOST_VIEWS = 6 };
enum { SOFTMAX_READS = 2 }; // of its input
#define LEAST_SCALE (1.0 / 256)

static bool is_operation(const struct node *node, enum scalar_op op, int users)
{
    return node->primitive == PRIM_POINTWISE && node->op == op && node->users == users;
}

// The axes along which the node is that reduction of `source`, broadcast over them again; or 0.
static unsigned reduced_axes(const struct node *node, enum scalar_op op, const struct node *source)
{
    if (node->primitive != PRIM_STRIDED || node->users != 1)
        return 0;
    const struct node *reduce = node->inputs[0];
    if (reduce->primitive != PRIM_REDUCE || reduce->users != 1 || reduce->reduce.op != op ||
        reduce->inputs[0] != source)
        return 0;
    for (int axis = 0; axis < reduce->shape.rank; axis++)
        if (!size_is(reduce->shape.dims[axis], 1) &&
            (node->strided.from[axis] != axis || node->strided.step[axis] != 1))
            return 0;
    return reduce->reduce.axes;
}

static bool keeps_values(const struct node *node)
{
    return (node->primitive == PRIM_RESHAPE && node->users == 1) ||
           (is_operation(node, SCALAR_CAST, 1) && dtype_is_float(node->dtype) &&
            dtype_is_float(node->inputs[0]->dtype));
}

static const struct node *same_values(const struct node *node)
{
    while (keeps_values(node))
        node = node->inputs[0];
    return node;
}

// The x of `x != x ? 0 : x`, which PyTorch puts after a softmax whose rows may be wholly masked;
// or NULL.
static const struct node *with_nans_zeroed(const struct node *node)
{
    if (!is_operation(node, SCALAR_SELECT, 1) || !is_operation(node->inputs[0], SCALAR_NOT, 1) ||
        !node_is_number(node->inputs[1], 0))
        return NULL;
    const struct node *test = node->inputs[0]->inputs[0], *x = node->inputs[2];
    bool tests_x =
        is_operation(test, SCALAR_EQUAL, 1) && test->inputs[0] == x && test->inputs[1] == x;
    if (!tests_x || x->users != 3)
        return NULL;
    return is_operation(x, SCALAR_CAST, 3) ? same_values(x->inputs[0]) : x;
}

// The input of the softmax that `weights` is, as ir_softmax makes it; or NULL.
static struct node *softmax_input(const struct node *weights, int users, unsigned *axes)
{
    if (!is_operation(weights, SCALAR_DIV, users))
        return NULL;
    const struct node *powers = weights->inputs[0];
    if (!is_operation(powers, SCALAR_EXP, 2) ||
        !(*axes = reduced_axes(weights->inputs[1], SCALAR_ADD, powers)))
        return NULL;
    const struct node *shifted = powers->inputs[0];
    return is_operation(shifted, SCALAR_SUB, 1) &&
                   reduced_axes(shifted->inputs[1], SCALAR_MAX, shifted->inputs[0]) == *axes
               ? shifted->inputs[0]
               : NULL;
}

// The views between a softmax and the product that reads it, up to the last that transposes.
struct transposes {
    const struct node *views[MOST_VIEWS]; // the product's operand first
    int count;
};

// Returns what they show.
static const struct node *find_transposes(const struct node *node, struct transposes *transposes)
{
    const struct node *shown = node;
    transposes->count = 0;
    for (int count = 0; count < MOST_VIEWS; node = node->inputs[0]) {
        if (is_one_to_one_view(node) && node->users == 1)
            transposes->views[count++] = node;
        else if (!keeps_values(node))
            break;
        if (node->primitive == PRIM_STRIDED) {
            transposes->count = count;
            shown = node->inputs[0];
        }
    }
    return shown;
}

// Whether those axes of the scores, and no others, become the rows of the product's operand.
static bool become_rows(const struct node *scores, unsigned axes, const struct extents *operand,
                        const struct transposes *transposes)
{
    enum { KEY = 1U << 2 };
    int last = scores->shape.rank - 1;
    if (!transposes->count)
        return axes == 1U << last && size_is(scores->shape.dims[last], operand->dims[2]);
    struct arena scratch = {0};
    struct index_context indices = index_context(&scratch);
    struct position position = position_of_variables(&indices, operand);
    for (int i = 0; i < transposes->count; i++)
        position = position_in_input(&indices, transposes->views[i], &position);
    position = position_reshaped(&indices, &position,
                                 &transposes->views[transposes->count - 1]->inputs[0]->shape,
                                 &scores->shape);
    bool holds = true;
    for (int axis = 0; axis <= last; axis++)
        holds &= !(position.at[axis]->tags & (axes >> axis & 1 ? ~(unsigned)KEY : KEY));
    arena_free(&scratch);
    return holds;
}

// The scores as they would be if the transposes came before the softmax: a copy that nothing reads,
// but whose counts of users say so.
static const struct node *transposed_scores(struct graph *graph, const struct node *scores,
                                            const struct transposes *transposes)
{
    if (!transposes->count || scores->users != SOFTMAX_READS)
        return scores;
    struct node *node = ir_clone(graph, scores, scores->inputs);
    for (int i = transposes->count; node && i >= 0; i--) {
        node->users = 1;
        struct node *input = node;
        node = i == transposes->count
                   ? ir_node(graph, PRIM_RESHAPE, input->dtype,
                             transposes->views[i - 1]->inputs[0]->shape, &input, 1)
                   : ir_clone(graph, transposes->views[i], &input);
        if (node) {
            node->dtype = input->dtype;
            node->users = SOFTMAX_READS;
        }
    }
    return node;
}

// A literal factor on the queries or keys moves to the scores, so that the operands stay plain.
static struct node *without_scale(struct graph *graph, struct node *node, double *scale, int depth)
{
    if (is_affine_view(node) && node->users == 1 && depth < MOST_VIEWS) {
        struct node *input = without_scale(graph, node->inputs[0], scale, depth + 1);
        return input == node->inputs[0] ? node : ir_clone(graph, node, &input);
    }
    for (int i = 0; i < 2 && is_operation(node, SCALAR_MUL, 1); i++) {
        const struct node *literal = node_literal(node->inputs[i]);
        if (literal && literal->literal.real >= LEAST_SCALE && literal->literal.real <= 1) {
            *scale *= literal->literal.real;
            return node->inputs[1 - i];
        }
    }
    return node;
}

static struct node *scaled_hole(struct graph *graph, const struct node *product, double scale)
{
    struct node *hole = ir_hole(graph, product);
    if (scale == 1)
        return hole;
    // The literal is single whatever the dtype, since a half would round it.
    struct node *factors[] = {
        hole, ir_broadcast(graph, ir_real(graph, DTYPE_F32, scale), product->shape)};
    struct node *scaled =
        ir_node(graph, PRIM_POINTWISE, product->dtype, product->shape, factors, 2);
    if (scaled)
        scaled->op = SCALAR_MUL;
    return scaled;
}

struct node *attention_ending_in(struct graph *graph, const struct node *product)
{
    if (product->primitive != PRIM_MATMUL || product->encoding.kind != ENCODING_NONE ||
        (product->dtype != DTYPE_F32 && product->dtype != DTYPE_F16))
        return NULL;
    const struct extents *shape = &product->inputs[0]->shape;
    struct transposes transposes;
    const struct node *weights = same_values(find_transposes(product->inputs[0], &transposes));
    const struct node *guarded = with_nans_zeroed(weights);
    unsigned axes = 0;
    const struct node *scores =
        guarded ? softmax_input(guarded, guarded == weights->inputs[2] ? 3 : 1, &axes)
                : softmax_input(weights, 1, &axes);
    if (!scores || !become_rows(scores, axes, shape, &transposes) ||
        !(scores = transposed_scores(graph, scores, &transposes)))
        return NULL;
    const struct node *first = root_before(scores, SOFTMAX_READS);
    if (!first || first->primitive != PRIM_MATMUL || first->dtype != product->dtype ||
        first->encoding.kind != ENCODING_NONE || !extents_equal(&first->shape, shape) ||
        first->inputs[0]->shape.dims[2].open || product->shape.dims[2].open)
        return NULL;
    double scale = 1;
    struct node *inputs[4] = {[2] = product->inputs[1]};
    for (int i = 0; i < 2; i++)
        inputs[i] = without_scale(graph, first->inputs[i], &scale, 0);
    inputs[3] = ir_reshape(
        graph, with_root_replaced(graph, scores, first, scaled_hole(graph, first, scale)), *shape);
    struct node *node = ir_node(graph, PRIM_ATTENTION, product->dtype, product->shape, inputs, 4);
    if (node)
        node->zeroes_nan_rows = guarded;
    return node;
}

static bool repeats_for_heads(const struct node *operand, struct size groups, int heads)
{
    enum { HEAD = 1U << MAX_RANK };
    struct arena scratch = {0};
    struct index_context indices = index_context(&scratch);
    struct position position = position_of_variables(&indices, &operand->shape);
    position.at[0] = index_add(&indices, index_variable(&indices, "", heads, HEAD), heads,
                               index_variable(&indices, "", groups, 0));
    for (; is_affine_view(operand); operand = operand->inputs[0])
        position = position_in_input(&indices, operand, &position);
    unsigned tags = 0;
    for (int axis = 0; axis < operand->shape.rank; axis++)
        tags |= position.at[axis]->tags;
    arena_free(&scratch);
    return !(tags & HEAD);
}

bool heads_share_keys(const struct node *attention, int heads)
{
    struct size groups;
    return size_divides(heads, attention->shape.dims[0], &groups) &&
           repeats_for_heads(attention->inputs[1], groups, heads) &&
           repeats_for_heads(attention->inputs[2], groups, heads);
}
