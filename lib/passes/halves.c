#include "passes/halves.h"

#include "graph/build.h"
#include "graph/query.h"
#include "graph/replace.h"
#include "graph/scalar.h"
#include "passes/position.h"
#include "passes/stage.h"

#include <math.h>

bool node_only_picks(const struct node *node)
{
    switch (node->primitive) {
    case PRIM_POINTWISE:
        return node->op == SCALAR_SELECT || node->op == SCALAR_MIN || node->op == SCALAR_MAX;
    case PRIM_REDUCE:
        return node->reduce.op == SCALAR_MIN || node->reduce.op == SCALAR_MAX;
    case PRIM_POOL:
        return node->pool.kind == POOL_MAX;
    case PRIM_SCATTER:
        return !node->scatter.combines;
    default:
        return node->primitive >= PRIM_RESHAPE && node->primitive <= PRIM_GATHER;
    }
}

// `x != x` is none: it asks only for NaN.
static bool is_step(const struct node *node)
{
    if (node->origin && node->origin->is_continuous)
        return false;
    if (node->primitive != PRIM_POINTWISE)
        return node->primitive == PRIM_TOPK;
    if (scalar_op_compares(node->op))
        return node->inputs[0] != node->inputs[1];
    return node->op == SCALAR_CAST
               ? !dtype_is_float(node->dtype)
               : node->op == SCALAR_FLOOR || node->op == SCALAR_CEIL || node->op == SCALAR_ROUND ||
                     node->op == SCALAR_REM || node->op == SCALAR_QUANTIZE;
}

// The second is for what lies inside an operator, which may keep any precision.
enum need { NEEDS_NOTHING, REACHES_STEP, NEEDS_ROUNDING };

// By id. What a node only picks is rounded before it is picked.
static enum need *find_needs(struct arena *arena, const struct graph *graph)
{
    enum need *needs = arena_new(arena, enum need, (size_t)graph->nodes.count);
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const struct node *node = graph->nodes.items[id];
        if (needs[id] && node->ends_operator)
            needs[id] = NEEDS_ROUNDING;
        enum need passed = node_only_picks(node) ? needs[id] : NEEDS_NOTHING;
        if (is_step(node) || (needs[id] && node->primitive == PRIM_POINTWISE))
            passed = passed ? passed : REACHES_STEP;
        for (int i = 0; i < node->input_count; i++)
            if (passed > needs[node->inputs[i]->id])
                needs[node->inputs[i]->id] = passed;
    }
    return needs;
}

static bool may_be_unrounded(const struct node *node)
{
    bool is_cast = node->primitive == PRIM_POINTWISE && node->op == SCALAR_CAST;
    return node->dtype == DTYPE_F16 && node->input_count > 0 && !is_cast && !node_only_picks(node);
}

// A cast to the same dtype, which no builder would make.
static struct node *rounded(struct graph *graph, struct node *node)
{
    struct node *cast = ir_node(graph, PRIM_POINTWISE, DTYPE_F16, node->shape, &node, 1);
    cast->op = SCALAR_CAST;
    cast->origin = node->origin;
    cast->ends_operator = node->ends_operator;
    node->ends_operator = false;
    return cast;
}

void round_halves_before_steps(struct graph *graph)
{
    struct arena scratch = {0};
    const enum need *needs = find_needs(&scratch, graph);
    struct replacements casts = replacements_for(&scratch, graph);
    for (int id = 0; id < casts.count; id++) {
        struct node *node = graph->nodes.items[id];
        replace_inputs(node, casts);
        if (needs[id] == NEEDS_ROUNDING && may_be_unrounded(node))
            casts.of[id] = rounded(graph, node);
    }
    if (graph->nodes.count > casts.count) {
        replace_outputs(graph, casts);
        graph_sort(graph);
    }
    arena_free(&scratch);
}

static struct fate fate_of_operand(const struct node *node, int input, struct fate own)
{
    if (node->primitive != PRIM_SCHEDULED) {
        bool magnifies =
            node->primitive == PRIM_POINTWISE &&
            (node->op == SCALAR_SIN || node->op == SCALAR_COS || node->op == SCALAR_EXP);
        own.needs_all_places |= magnifies || is_step(node);
        return own;
    }
    const struct problem *problem = node->stage->problem;
    if (problem->root->primitive > PRIM_ATTENTION) {
        own.needs_all_places |= is_step(problem->root);
        return own;
    }
    bool is_score = problem->root->primitive == PRIM_ATTENTION &&
                    node->stage->operands[input].use == OPERAND_INLINE;
    return (struct fate){problem->half && !is_score, is_score};
}

struct fate *find_fates(struct arena *arena, const node_list *nodes)
{
    struct fate *fates = arena_new(arena, struct fate, (size_t)nodes->count);
    for (int at = nodes->count - 1; at >= 0; at--) {
        const struct node *node = nodes->items[at];
        for (int i = 0; i < node->input_count; i++) {
            struct fate passed = fate_of_operand(node, i, fates[node->id]);
            fates[node->inputs[i]->id].meets_half_root |= passed.meets_half_root;
            fates[node->inputs[i]->id].needs_all_places |= passed.needs_all_places;
        }
    }
    return fates;
}

// A value's degree says how it grows with the activations that it comes from: 0 for what is
// bounded, 1 for an activation, 2 for its square and -1 for its reciprocal.
#define EXPONENTIAL_DEGREE 2.0
#define SPECTRUM_DEGREE 2.0
#define LARGEST_DEGREE 1024.0
#define LARGEST_HALF 65504.0

static const struct node *before_reordering(const struct node *node)
{
    while (is_one_to_one_view(node))
        node = node->inputs[0];
    return node;
}

// One activation that scales another is a gate, and leaves it an activation. So does one that
// divides it, since nothing says that the two are of a size.
static double degree_of_product(double a, double b, bool is_square)
{
    if (a * b < 0)
        return fmax(a + b, 1);
    return is_square || a < 0 || b < 0 ? a + b : fmax(a, b);
}

static double degree_of_factors(const struct node *node, const double *degrees)
{
    const struct node *a = node->inputs[0], *b = node->inputs[1];
    return degree_of_product(degrees[a->id], degrees[b->id],
                             before_reordering(a) == before_reordering(b));
}

static double highest_degree(const struct node *node, const double *degrees)
{
    double highest = -LARGEST_DEGREE;
    for (int i = 0; i < node->input_count; i++)
        if (dtype_is_float(node->inputs[i]->dtype))
            highest = fmax(highest, degrees[node->inputs[i]->id]);
    return highest;
}

// An old Clip with no upper bound has the largest float for one.
static bool is_bound(const struct node *node)
{
    const struct node *literal = node_literal(node);
    return literal && literal->literal.real <= LARGEST_HALF;
}

static double degree_of_pointwise(const struct node *node, const double *degrees)
{
    double first = degrees[node->inputs[0]->id];
    double last = degrees[node->inputs[node->input_count - 1]->id];
    switch (node->op) {
    case SCALAR_CAST:
    case SCALAR_COPYSIGN:
        return first;
    case SCALAR_DEQUANTIZE:
        return 1;
    case SCALAR_MUL:
        return degree_of_factors(node, degrees);
    case SCALAR_DIV:
        return degree_of_product(first, -last, false);
    case SCALAR_SQRT:
        return first / 2;
    case SCALAR_POW: {
        const struct node *exponent = node_literal(node->inputs[1]);
        return exponent ? first * exponent->literal.real : EXPONENTIAL_DEGREE;
    }
    case SCALAR_EXP:
        return EXPONENTIAL_DEGREE;
    case SCALAR_MIN: // What is clamped fits a half, but its square need not.
        return fmin(fmax(first, last),
                    is_bound(node->inputs[0]) || is_bound(node->inputs[1]) ? 1 : LARGEST_DEGREE);
    case SCALAR_LOG:
    case SCALAR_LOG1P:
    case SCALAR_ERF:
    case SCALAR_SIN:
    case SCALAR_COS:
    case SCALAR_ATAN:
    case SCALAR_TANH:
    case SCALAR_SIGMOID:
        return 0;
    default:
        return highest_degree(node, degrees);
    }
}

bool makes_spectrum(const struct node *node)
{
    return node->primitive == PRIM_MATMUL && node->is_fourier;
}

static double degree_of(const struct node *node, const double *degrees)
{
    if (node_shows_constant(node) || node->dtype == DTYPE_BOOL)
        return 0;
    if (node->primitive == PRIM_INPUT && node->is_power)
        return 2; // from an earlier block
    if (node->primitive == PRIM_INPUT || !dtype_is_float(node->dtype))
        return 1;
    if (node->primitive == PRIM_POINTWISE)
        return degree_of_pointwise(node, degrees);
    if (makes_spectrum(node))
        return SPECTRUM_DEGREE;
    if (node->primitive == PRIM_CONV || node->primitive == PRIM_MATMUL)
        return fmax(degree_of_factors(node, degrees), 1);
    if (node->primitive == PRIM_REDUCE && node->reduce.op == SCALAR_MUL)
        return EXPONENTIAL_DEGREE;
    return highest_degree(node, degrees);
}

void mark_powers(struct graph *graph)
{
    struct arena scratch = {0};
    double *degrees = arena_new(&scratch, double, (size_t)graph->nodes.count);
    list_each (item, &graph->nodes) {
        struct node *node = *item;
        degrees[node->id] = fmin(fmax(degree_of(node, degrees), -LARGEST_DEGREE), LARGEST_DEGREE);
        node->is_power = node->dtype == DTYPE_F32 && fabs(degrees[node->id]) > 1;
    }
    arena_free(&scratch);
}
