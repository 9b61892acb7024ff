// Random numbers, as a pointwise function of each element's position, so that they fuse. The
// generator is SplitMix64 (Steele, Lea and Flood, 2014), whose n-th word needs no earlier one. Each
// draw takes its own 2^32 words.
#include "ops/lowerings.h"

#include <math.h>
#include <string.h>

static struct node *word(struct graph *graph, uint64_t value)
{
    return ir_integer(graph, DTYPE_I64, (int64_t)value);
}

// `count` bits from bit `first` up.
static struct node *bits_of(struct graph *graph, struct node *x, int first, int count)
{
    x = ir_binary(graph, SCALAR_SHIFT_RIGHT, x, word(graph, (uint64_t)first));
    return ir_binary(graph, SCALAR_BIT_AND, x, word(graph, (UINT64_C(1) << count) - 1));
}

static struct node *fold_down(struct graph *graph, struct node *x, int shift)
{
    return ir_binary(graph, SCALAR_BIT_XOR, x, bits_of(graph, x, shift, 64 - shift));
}

static struct node *word_at(struct graph *graph, struct node *key, struct node *place)
{
    struct node *x = ir_binary(graph, SCALAR_MUL, place, word(graph, 0x9e3779b97f4a7c15));
    x = fold_down(graph, ir_binary(graph, SCALAR_ADD, x, key), 30);
    x = fold_down(graph, ir_binary(graph, SCALAR_MUL, x, word(graph, 0xbf58476d1ce4e5b9)), 27);
    return fold_down(graph, ir_binary(graph, SCALAR_MUL, x, word(graph, 0x94d049bb133111eb)), 31);
}

// A literal. A node without a seed goes by its place in the graph, and so differs from any other.
static struct node *key_of(struct call *call)
{
    struct graph *graph = call->graph;
    bool is_seeded = call_has(call, "seed");
    double seed = is_seeded ? call_real(call, "seed") : graph->nodes.count;
    uint64_t bits;
    memcpy(&bits, &seed, sizeof bits);
    return word_at(graph, word(graph, is_seeded), word(graph, bits));
}

// Each element's place in the generator's sequence. Bit 31 is free, for a second word.
static struct node *places_of(struct call *call)
{
    struct graph *graph = call->graph;
    const struct node *like = call_input(call, "x");
    struct extents shape = like ? like->shape : (struct extents){0};
    if ((!like && !shape_from_sizes(call, call_sizes(call, "shape"), &shape)) ||
        !check_shape(graph, &shape))
        return NULL;
    struct node *draw = ir_draw(graph, call_has(call, "seed"));
    struct node *index = ir_reshape(graph, ir_iota(graph, extents_count(&shape)), shape);
    // This only permutes them. Widened alone, they would be a constant, and be stored.
    index = ir_cast(graph, ir_binary(graph, SCALAR_BIT_XOR, index, draw), DTYPE_I64);
    return FORMULA(call, "shift_left(draw, 32) + index", {"draw", ir_cast(graph, draw, DTYPE_I64)},
                   {"index", index});
}

// Those bits as a fraction in [0, 1), which is float64 only if the result is.
static struct node *fraction(struct graph *graph, struct node *x, int first, int count,
                             enum dtype dtype)
{
    x = bits_of(graph, x, first, count);
    x = dtype == DTYPE_F64 ? ir_cast(graph, x, DTYPE_F64)
                           : ir_cast(graph, ir_cast(graph, x, DTYPE_I32), DTYPE_F32);
    return x ? ir_binary(graph, SCALAR_MUL, x, ir_real(graph, x->dtype, ldexp(1, -count))) : NULL;
}

static bool read_dtype(struct call *call, enum dtype *dtype)
{
    const struct node *like = call_input(call, "x");
    *dtype = call_dtype(call, "dtype", like ? like->dtype : DTYPE_F32);
    return dtype_is_float(*dtype) ||
           refuse(call->graph, "random numbers cannot be %s", dtype_name(*dtype));
}

// The fraction has no more bits than the dtype, so it never rounds up to 1.
struct node *lower_random_uniform(struct call *call)
{
    struct graph *graph = call->graph;
    enum dtype dtype;
    if (!read_dtype(call, &dtype))
        return NULL;
    int count = dtype == DTYPE_F64 ? 53 : dtype == DTYPE_F32 ? 24 : 11;
    struct node *key = key_of(call), *x = word_at(graph, key, places_of(call));
    struct node *u = fraction(graph, x, 64 - count, count, dtype);
    if (!u)
        return NULL;
    // In halves, since the width itself may pass the largest float.
    struct node *half =
        ir_real(graph, u->dtype, (call_real(call, "high") - call_real(call, "low")) / 2);
    return ir_cast(graph, FORMULA(call, "h = u * half; low + h + h", {"u", u}, {"half", half}),
                   dtype);
}

// By Box and Muller's transform. The tails end at 6.6 deviations, or 8.6 for float64.
struct node *lower_random_normal(struct call *call)
{
    struct graph *graph = call->graph;
    enum dtype dtype;
    if (!read_dtype(call, &dtype))
        return NULL;
    bool is_double = dtype == DTYPE_F64;
    int count = is_double ? 53 : 31;
    struct node *key = key_of(call), *places = places_of(call), *x = word_at(graph, key, places);
    struct node *u = fraction(graph, x, 64 - count, count, dtype);
    if (is_double)
        x = word_at(graph, key, ir_binary(graph, SCALAR_ADD, places, word(graph, 1U << 31)));
    struct node *y =
        FORMULA(call, "mean + scale * sqrt(-2 * log(u + step)) * cos(6.283185307179586 * v)",
                {"u", u}, {"step", u ? ir_real(graph, u->dtype, ldexp(1, -count)) : NULL},
                {"v", fraction(graph, x, 0, is_double ? 53 : 24, dtype)});
    return ir_cast(graph, y, dtype);
}
