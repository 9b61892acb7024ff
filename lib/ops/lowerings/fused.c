// The activations and normalisations that ONNX Runtime's optimisers write in place of several
// nodes.
#include "ops/lowerings.h"

// Applies an input of one value for each element of x's last axis, if it is given.
static struct node *apply_row(struct call *call, enum scalar_op op, struct node *x,
                              const char *name)
{
    if (!x || !call_has(call, name))
        return x;
    if (!check_least_rank(call, x, 1) ||
        !check_operand_shape(call, name, EXTENTS(x->shape.dims[x->shape.rank - 1])))
        return NULL;
    return ir_binary(call->graph, op, x, widened(call, call_input(call, name)));
}

struct node *lower_bias_gelu(struct call *call)
{
    call->inputs.items[0] = apply_row(call, SCALAR_ADD, call_input(call, "x"), "bias");
    return call->inputs.items[0] ? lower_gelu(call) : NULL;
}

struct node *lower_fast_gelu(struct call *call)
{
    return tanh_gelu(call, apply_row(call, SCALAR_ADD, call_input(call, "x"), "bias"));
}

struct node *lower_simplified_norm(struct call *call)
{
    struct node *x = call_input(call, "x");
    int axis;
    if (!resolve_axis(call, call_int(call, "axis"), x->shape.rank, &axis))
        return NULL;
    struct node *inverse = inverse_root_mean_square(call, x, axes_between(axis, x->shape.rank),
                                                    call_real(call, "epsilon"));
    call->outputs[1] = ir_cast(call->graph, inverse, DTYPE_F32);
    return lower_rms_norm(call);
}

struct normalised {
    struct node *result, *mean, *inverse_deviation;
};

// Over the last axis, by the inputs `gamma` and `beta`.
static struct normalised normalise(struct call *call, struct node *x, bool centres)
{
    struct graph *graph = call->graph;
    if (!x || !check_least_rank(call, x, 1))
        return (struct normalised){0};
    int last = x->shape.rank - 1;
    struct node *mean = centres ? mean_over(call, x, 1U << last)
                                : ir_zeros(graph, x->dtype, with_extent(x->shape, last, SIZE(1)));
    x = centres ? ir_binary(graph, SCALAR_SUB, x, mean) : x;
    struct node *inverse =
        inverse_root_mean_square(call, x, 1U << last, call_real(call, "epsilon"));
    x = apply_row(call, SCALAR_MUL, ir_binary(graph, SCALAR_MUL, x, inverse), "gamma");
    return (struct normalised){ir_cast(graph, apply_row(call, SCALAR_ADD, x, "beta"), call->dtype),
                               ir_cast(graph, mean, DTYPE_F32), ir_cast(graph, inverse, DTYPE_F32)};
}

static struct node *normalise_sum(struct call *call, bool centres)
{
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x");
    struct node *skip = ir_broadcast(graph, widened(call, call_input(call, "skip")), x->shape);
    struct node *sum =
        ir_binary(graph, SCALAR_ADD, apply_row(call, SCALAR_ADD, widened(call, x), "bias"), skip);
    struct normalised normalised = normalise(call, sum, centres);
    call->outputs[1] = normalised.mean;
    call->outputs[2] = normalised.inverse_deviation;
    call->outputs[3] = ir_cast(graph, sum, call->dtype);
    return normalised.result;
}

struct node *lower_skip_norm(struct call *call)
{
    return normalise_sum(call, true);
}

struct node *lower_skip_simplified_norm(struct call *call)
{
    return normalise_sum(call, false);
}

// The rows of a table for `ids`, which broadcast to the shape of the input `input_ids`.
static struct node *embedding(struct call *call, const char *name, struct node *ids)
{
    struct graph *graph = call->graph;
    struct node *table = call_input(call, name);
    const struct extents *tokens = &call_input(call, "input_ids")->shape;
    if (!check_rank(graph, "an embedding", table, 2))
        return NULL;
    ids = ir_reshape(graph, ir_broadcast(graph, ids, *tokens),
                     EXTENTS(tokens->dims[0], tokens->dims[1], 1));
    return widened(call, ir_gather(graph, table,
                                   EXTENTS(tokens->dims[0], tokens->dims[1], table->shape.dims[1]),
                                   &(struct gather_map){{-1, 2}}, &ids));
}

// The number of ones in each row of the mask.
static struct node *mask_index(struct call *call, struct extents tokens)
{
    struct graph *graph = call->graph;
    if (!call_has(call, "mask"))
        return ir_zeros(graph, DTYPE_I32, EXTENTS(tokens.dims[0]));
    if (!check_operand_shape(call, "mask", tokens))
        return NULL;
    struct node *ones = ir_cast(graph, formula(call, "mask == 1", NULL, 0), DTYPE_I32);
    return ir_reshape(graph, ir_reduce(graph, SCALAR_ADD, ones, 1U << 1), EXTENTS(tokens.dims[0]));
}

struct node *lower_embed_norm(struct call *call)
{
    struct graph *graph = call->graph;
    struct node *ids = call_input(call, "input_ids"), *places = call_input(call, "position_ids");
    const struct node *table = call_input(call, "position_embedding");
    if (!check_rank(graph, "'input_ids'", ids, 2) || !check_least_rank(call, table, 2))
        return NULL;
    if (!places && !decide_at_most(ids->shape.dims[1], table->shape.dims[0]))
        return refuse(graph, "'input_ids' of shape %s has more positions than a table of %s",
                      SHAPE_OF(ids), SHAPE_OF(table));
    struct node *sum = ir_binary(
        graph, SCALAR_ADD, embedding(call, "word_embedding", ids),
        embedding(call, "position_embedding", places ? places : positions(graph, &ids->shape, 1)));
    if (call_has(call, "segment_ids") && call_has(call, "segment_embedding"))
        sum = ir_binary(graph, SCALAR_ADD, sum,
                        embedding(call, "segment_embedding", call_input(call, "segment_ids")));
    call->outputs[1] = mask_index(call, ids->shape);
    call->outputs[2] = ir_cast(graph, sum, call->dtype);
    return normalise(call, sum, true).result;
}
