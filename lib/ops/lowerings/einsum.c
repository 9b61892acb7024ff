// Einsum, as matrix products of two factors at a time.
#include "ops/lowerings.h"
#include "ops/lowerings/equation.h"

#include <string.h>

// So many factors are weighed against each other at once, which bounds the search.
enum { MOST_CANDIDATES = 16 };

// It has no unit axis, so a label that broadcasts is simply one that it lacks; and no label twice.
struct factor {
    struct node *node;
    struct labels labels;
};

struct einsum {
    struct call *call;
    struct labels output;
    struct size extents[LABEL_COUNT];
    int holders[LABEL_COUNT]; // among the factors that are left, and the output
};

static bool has(uint64_t set, int label)
{
    return set >> label & 1;
}

static int axis_of(const struct labels *labels, int label)
{
    int axis = 0;
    while (labels->of[axis] != label)
        axis++;
    return axis;
}

// Appends the labels of `order` that are in `wanted`, and not there yet.
static void append(struct labels *labels, const struct labels *order, uint64_t wanted)
{
    for (int axis = 0; axis < order->count; axis++)
        if (has(wanted & ~label_set(labels), order->of[axis]))
            labels->of[labels->count++] = order->of[axis];
}

static struct extents shape_for(const struct einsum *einsum, const struct labels *labels)
{
    struct extents shape = {.rank = labels->count};
    for (int axis = 0; axis < labels->count; axis++)
        shape.dims[axis] = einsum->extents[labels->of[axis]];
    return shape;
}

static struct size count_of(const struct einsum *einsum, uint64_t set)
{
    struct size count = SIZE(1);
    for (int label = 0; label < LABEL_COUNT; label++)
        count = has(set, label) ? size_mul(count, einsum->extents[label]) : count;
    return count;
}

static void hold(struct einsum *einsum, const struct labels *labels, int change)
{
    for (int axis = 0; axis < labels->count; axis++)
        einsum->holders[labels->of[axis]] += change;
}

// Those that something other than these two needs.
static uint64_t kept_labels(const struct einsum *einsum, uint64_t a, uint64_t b)
{
    uint64_t kept = 0;
    for (int label = 0; label < LABEL_COUNT; label++)
        if (einsum->holders[label] > has(a, label) + has(b, label))
            kept |= 1ULL << label;
    return kept & (a | b);
}

// A view with these axes, which broadcasts along those that the factor lacks.
static struct node *arranged(const struct einsum *einsum, const struct factor *factor,
                             const struct labels *labels)
{
    struct strided_map map = {0};
    for (int axis = 0; axis < factor->labels.count; axis++) {
        map.from[axis] = axis_of(labels, factor->labels.of[axis]);
        map.step[axis] = 1;
    }
    return ir_strided(einsum->call->graph, factor->node, shape_for(einsum, labels), &map);
}

static struct factor summed(const struct einsum *einsum, struct factor factor, uint64_t kept)
{
    struct call *call = einsum->call;
    struct factor sum = {0};
    unsigned axes = 0;
    for (int axis = 0; axis < factor.labels.count; axis++)
        axes |= (unsigned)!has(kept, factor.labels.of[axis]) << axis;
    if (!axes || !factor.node)
        return factor;
    append(&sum.labels, &factor.labels, kept);
    sum.node = ir_reduce(call->graph, SCALAR_ADD, widened(call, factor.node), axes);
    sum.node = ir_reshape(call->graph, sum.node, shape_for(einsum, &sum.labels));
    return sum;
}

static bool note_extents(struct einsum *einsum, const struct node *x, const struct labels *labels)
{
    for (int axis = 0; axis < labels->count; axis++) {
        struct size *extent = &einsum->extents[labels->of[axis]];
        if (!decide_equal(x->shape.dims[axis], x->shape.dims[axis_of(labels, labels->of[axis])]))
            return refuse(einsum->call->graph, "shape %s has no such diagonal", SHAPE_OF(x));
        if (!decide_broadcast(*extent, x->shape.dims[axis], extent))
            return refuse(einsum->call->graph,
                          "axis %d of shape %s does not match an earlier input", axis, SHAPE_OF(x));
    }
    return true;
}

// Drops the unit axes, and takes the diagonal of those that share a label.
static struct factor as_factor(const struct einsum *einsum, struct node *x,
                               const struct labels *labels)
{
    struct graph *graph = einsum->call->graph;
    struct labels long_axes = {0};
    for (int axis = 0; axis < labels->count; axis++)
        if (!size_is(x->shape.dims[axis], 1))
            long_axes.of[long_axes.count++] = labels->of[axis];
    struct factor factor = {.node = ir_reshape(graph, x, shape_for(einsum, &long_axes))};
    append(&factor.labels, &long_axes, UINT64_MAX);
    if (factor.labels.count == long_axes.count)
        return factor;
    struct extents shape = shape_for(einsum, &factor.labels);
    struct gather_map map;
    struct node *indices[MAX_RANK], **next = indices;
    for (int axis = 0; axis < long_axes.count; axis++) {
        int from = axis_of(&factor.labels, long_axes.of[axis]);
        map.from[axis] = axis_of(&long_axes, long_axes.of[axis]) == axis ? from : -1;
        if (map.from[axis] < 0)
            *next++ = positions(graph, &shape, from);
    }
    factor.node = ir_gather(graph, factor.node, shape, &map, indices);
    return factor;
}

static struct factor elementwise(const struct einsum *einsum, const struct factor *a,
                                 const struct factor *b)
{
    struct call *call = einsum->call;
    struct factor product = {0};
    append(&product.labels, a->labels.count < b->labels.count ? &b->labels : &a->labels,
           UINT64_MAX);
    append(&product.labels, &a->labels, UINT64_MAX);
    append(&product.labels, &b->labels, UINT64_MAX);
    product.node =
        ir_binary(call->graph, SCALAR_MUL, widened(call, arranged(einsum, a, &product.labels)),
                  widened(call, arranged(einsum, b, &product.labels)));
    return product;
}

// Weights go on the right, where they are packed. So does the output's last axis, so that scores
// have their keys along a row.
static bool belongs_right(const struct einsum *einsum, const struct factor *a,
                          const struct factor *b)
{
    if (a->node->is_constant != b->node->is_constant)
        return a->node->is_constant;
    uint64_t left = label_set(&a->labels), right = label_set(&b->labels);
    for (int axis = einsum->output.count - 1; axis >= 0; axis--)
        if (has(left ^ right, einsum->output.of[axis]))
            return has(left, einsum->output.of[axis]);
    return false;
}

static struct node *as_matrices(const struct einsum *einsum, const struct factor *factor,
                                const struct labels *order, uint64_t batch, uint64_t rows,
                                const struct labels *column_order, uint64_t columns)
{
    struct labels labels = {0};
    append(&labels, order, batch);
    append(&labels, order, rows);
    append(&labels, column_order, columns);
    return ir_reshape(
        einsum->call->graph, arranged(einsum, factor, &labels),
        EXTENTS(count_of(einsum, batch), count_of(einsum, rows), count_of(einsum, columns)));
}

// The order of the batch and the rows: the left factor's if that moves nothing, or else the
// output's. So the products that make and read an attention's scores agree.
static struct labels row_order(const struct einsum *einsum, const struct labels *left,
                               uint64_t batch, uint64_t inner)
{
    struct labels order = {0};
    append(&order, left, batch);
    append(&order, left, ~inner);
    append(&order, left, inner);
    if (memcmp(order.of, left->of, (size_t)left->count * sizeof *left->of) == 0)
        return order;
    order.count = 0;
    append(&order, &einsum->output, label_set(left));
    append(&order, left, UINT64_MAX);
    return order;
}

static struct factor matrix_products(const struct einsum *einsum, const struct factor *a,
                                     const struct factor *b, uint64_t kept)
{
    struct graph *graph = einsum->call->graph;
    uint64_t left = label_set(&a->labels), right = label_set(&b->labels);
    uint64_t batch = left & right & kept, inner = left & right & ~kept;
    struct labels left_order = row_order(einsum, &a->labels, batch, inner), right_order = {0};
    append(&right_order, &left_order, batch);
    append(&right_order, b->node->is_constant ? &a->labels : &b->labels, inner);
    struct node *x = as_matrices(einsum, a, &left_order, batch, left & ~right, &right_order, inner);
    struct node *y = as_matrices(einsum, b, &right_order, batch, inner, &b->labels, right & ~left);
    if (x && y && x->dtype != y->dtype) {
        x = widened(einsum->call, x);
        y = widened(einsum->call, y);
    }
    struct factor product = {0};
    append(&product.labels, &left_order, batch);
    append(&product.labels, &left_order, left & ~right);
    append(&product.labels, &b->labels, right & ~left);
    product.node = ir_reshape(graph, ir_matmul(graph, x, y), shape_for(einsum, &product.labels));
    return product;
}

// A product without a sum, or a batch of dot products, fuses better as pointwise work.
static struct factor contracted(const struct einsum *einsum, const struct factor *a,
                                const struct factor *b)
{
    uint64_t left = label_set(&a->labels), right = label_set(&b->labels);
    uint64_t kept = kept_labels(einsum, left, right);
    if (__builtin_popcountll(kept) > MAX_RANK)
        return (struct factor){.node = unsupported(einsum->call, "rank %d, where the most is %d",
                                                   __builtin_popcountll(kept), MAX_RANK)};
    if (kept == (left | right) || left == right)
        return summed(einsum, elementwise(einsum, a, b), kept);
    return belongs_right(einsum, a, b) ? matrix_products(einsum, b, a, kept)
                                       : matrix_products(einsum, a, b, kept);
}

static double typical_count_of(const struct einsum *einsum, uint64_t set)
{
    double count = 1;
    for (int label = 0; label < LABEL_COUNT; label++)
        count *= has(set, label) ? (double)size_typical(einsum->extents[label]) : 1;
    return count;
}

// Greedily: the pair with the least work and result, of those that share a label if any do.
static void choose_pair(const struct einsum *einsum, const struct factor *factors, int count,
                        int pair[2])
{
    double least = 0;
    bool best_shares = false;
    for (int j = 1; j < min64(count, MOST_CANDIDATES); j++)
        for (int i = 0; i < j; i++) {
            uint64_t a = label_set(&factors[i].labels), b = label_set(&factors[j].labels);
            double cost = typical_count_of(einsum, a | b) +
                          typical_count_of(einsum, kept_labels(einsum, a, b));
            bool shares = a & b;
            if (j > 1 && (shares == best_shares ? cost >= least : best_shares))
                continue;
            least = cost;
            best_shares = shares;
            pair[0] = i;
            pair[1] = j;
        }
}

static struct factor product_of_all(struct einsum *einsum, struct factor *factors, int count)
{
    for (; count > 1; count--) {
        int pair[2] = {0, 1};
        choose_pair(einsum, factors, count, pair);
        struct factor *a = &factors[pair[0]], *b = &factors[pair[1]];
        struct factor product = contracted(einsum, a, b);
        if (!product.node)
            return product;
        hold(einsum, &a->labels, -1);
        hold(einsum, &b->labels, -1);
        hold(einsum, &product.labels, 1);
        *a = product;
        *b = factors[count - 1];
    }
    return factors[0];
}

struct node *lower_einsum(struct call *call)
{
    struct graph *graph = call->graph;
    struct equation equation;
    if (!read_equation(call, &equation))
        return NULL;
    struct einsum einsum = {.call = call, .output = equation.output};
    int count = call->inputs.count;
    for (int label = 0; label < LABEL_COUNT; label++)
        einsum.extents[label] = SIZE(1);
    for (int i = 0; i < count; i++)
        if (!note_extents(&einsum, call->inputs.items[i], &equation.inputs[i]))
            return NULL;
    // Products take no integer narrower than a word, whose wrapping gives the same result.
    enum dtype dtype = (BYTES | SHORTS) >> call->dtype & 1 ? DTYPE_I32 : call->dtype;
    struct factor *factors = arena_new(graph->arena, struct factor, (size_t)count);
    hold(&einsum, &equation.output, 1);
    for (int i = 0; i < count; i++) {
        factors[i] = as_factor(&einsum, call->inputs.items[i], &equation.inputs[i]);
        factors[i].node = ir_cast(graph, factors[i].node, dtype);
        hold(&einsum, &factors[i].labels, 1);
    }
    for (int i = 0; i < count; i++) {
        factors[i] =
            summed(&einsum, factors[i], kept_labels(&einsum, label_set(&factors[i].labels), 0));
        if (!factors[i].node)
            return NULL;
    }
    struct factor product = product_of_all(&einsum, factors, count);
    return product.node ? ir_cast(graph, arranged(&einsum, &product, &equation.output), call->dtype)
                        : NULL;
}
