#include "ops/size_values.h"

#include "base/table.h"
#include "graph/build.h"
#include "graph/flow/control.h"
#include "graph/fold.h"
#include "graph/query.h"
#include "graph/scalar.h"
#include "graph/sizes/conditions.h"
#include "ops/ratios.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_ELEMENTS = 64, MOST_READ = 1024, MOST_DEPTH = 64, LONGEST_TOTAL = 8 };
// The examples of what is read. The first has many divisors.
enum { GUESSED_EXTENT = 48, GUESSED_OF_MANY = 8, GUESSED_OFFSET = 1 };

struct evaluator {
    struct graph *graph;
    struct arena scratch;
    struct table values; // by node
    bool may_decide;
    int64_t guess; // 0 where it may not read
};

static const struct ratio *values_of(struct evaluator *evaluator, struct node *node, int depth);

static void fill_from_inputs(struct evaluator *evaluator, const struct node *node,
                             struct ratio *values, int depth)
{
    const struct ratio **inputs =
        arena_new(&evaluator->scratch, const struct ratio *, (size_t)node->input_count);
    for (int i = 0; i < node->input_count; i++)
        if (!(inputs[i] = values_of(evaluator, node->inputs[i], depth + 1)))
            return;
    for (int64_t at = 0; at < typical_count(node); at++)
        values[at] = ratio_of_element(evaluator->may_decide, node, inputs, at);
}

static bool is_small(const struct node *node, int64_t most)
{
    return !node_count(node).open && typical_count(node) <= most;
}

// Whether the host can do its part, on what a run reads of its inputs. That shows more of how sizes
// relate, and may spare a launch.
static bool is_transparent(const struct node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (dtype_is_float(node->inputs[i]->dtype) ||
            !is_small(node->inputs[i],
                      node->primitive == PRIM_REDUCE ? LONGEST_TOTAL : MOST_ELEMENTS))
            return false;
    return node->primitive == PRIM_SIZE ||
           (node->primitive >= PRIM_POINTWISE && node->primitive <= PRIM_REDUCE);
}

static bool are_whole(const struct ratio *values, int64_t count)
{
    for (int64_t at = 0; at < count; at++)
        if (values[at].bottom != 1)
            return false;
    return true;
}

static void read_the_rest(struct evaluator *evaluator, struct node *node, struct ratio *values)
{
    const struct size *sizes = ir_read_sizes(evaluator->graph, node, evaluator->guess);
    for (int64_t at = 0; at < typical_count(node); at++)
        if (values[at].bottom != 1)
            values[at] = whole(sizes[at]);
}

static void fill_by_reading(struct evaluator *evaluator, struct node *node, struct ratio *values,
                            int depth)
{
    const struct size *known = known_elements(evaluator->graph, node);
    for (int64_t at = 0; known && at < typical_count(node); at++)
        values[at] = whole(known[at]);
    if (!known && is_transparent(node))
        fill_from_inputs(evaluator, node, values, depth);
    if (!are_whole(values, typical_count(node)))
        read_the_rest(evaluator, node, values);
}

// NULL unless the node is small.
static const struct ratio *values_of(struct evaluator *evaluator, struct node *node, int depth)
{
    if (!is_small(node, MOST_ELEMENTS) || depth > MOST_DEPTH)
        return NULL;
    struct ratio *values = table_get(&evaluator->values, &node->id, sizeof node->id);
    if (values)
        return values;
    values = arena_new(&evaluator->scratch, struct ratio, (size_t)typical_count(node) + 1);
    table_put(&evaluator->values, &node->id, sizeof node->id, values);
    const void *data = node->is_constant ? fold_value(evaluator->graph, node) : NULL;
    for (int64_t at = 0; data && at < typical_count(node); at++)
        values[at] = ratio_of_scalar(scalar_load(data, node->dtype, at), node->dtype);
    if (!node->is_constant && evaluator->guess)
        fill_by_reading(evaluator, node, values, depth);
    else if (!node->is_constant)
        fill_from_inputs(evaluator, node, values, depth);
    return values;
}

// NULL unless each element is a whole number.
static struct size *evaluate_with(struct evaluator evaluator, struct node *node)
{
    struct graph *graph = evaluator.graph;
    evaluator.values.arena = &evaluator.scratch;
    const struct ratio *values = values_of(&evaluator, node, 0);
    struct size *sizes =
        values ? arena_new(graph->arena, struct size, (size_t)typical_count(node) + 1) : NULL;
    for (int64_t at = 0; sizes && at < typical_count(node); at++)
        if (!values[at].bottom || !size_divides(values[at].bottom, values[at].top, &sizes[at]))
            sizes = NULL;
    arena_free(&evaluator.scratch);
    return sizes;
}

static struct size *evaluate(struct graph *graph, struct node *node, bool may_decide)
{
    return evaluate_with((struct evaluator){.graph = graph, .may_decide = may_decide}, node);
}

static struct node *joined_like(struct graph *graph, const struct node *model,
                                const struct size *sizes)
{
    node_list parts = {0};
    for (int64_t at = 0; at < typical_count(model); at++)
        list_push(graph->arena, &parts,
                  ir_reshape(graph, ir_size(graph, model->dtype, sizes[at]), EXTENTS(1)));
    return ir_reshape(graph, ir_concat(graph, parts.items, parts.count, 0), model->shape);
}

// A kernel gets its sizes as ints, and a float's zero could have a sign. Either answer is right at
// every size, so the example needs no condition.
static bool suits_a_kernel(struct size size, enum dtype dtype)
{
    if (size.open && llabs(size_example(size)) > INT32_MAX)
        return false;
    return !dtype_is_float(dtype) || size_least(size) >= 1;
}

struct node *as_joined_sizes(struct graph *graph, struct node *node)
{
    const struct size *sizes = evaluate(graph, node, false);
    for (int64_t at = 0; sizes && at < typical_count(node); at++)
        if (!suits_a_kernel(sizes[at], node->dtype))
            return node;
    return sizes ? joined_like(graph, node, sizes) : node;
}

struct node *size_remainders(struct graph *graph, const struct node *result, struct node *a,
                             struct node *b)
{
    if (!graph->sizes || result->is_constant)
        return NULL;
    struct size *sizes = evaluate(graph, ir_broadcast(graph, a, result->shape), false);
    const struct size *divisors =
        sizes ? evaluate(graph, ir_broadcast(graph, b, result->shape), false) : NULL;
    for (int64_t at = 0; divisors && at < typical_count(result); at++) {
        if (size_least(divisors[at]) < 1)
            return NULL;
        sizes[at] = size_mod(sizes[at], divisors[at]);
    }
    return divisors ? joined_like(graph, result, sizes) : NULL;
}

void fix_sizes_of(struct graph *graph, struct node *node)
{
    struct arena scratch = {0};
    bool *is_reached = arena_new(&scratch, bool, (size_t)graph->nodes.count);
    is_reached[node->id] = true;
    for (int id = node->id; id >= 0; id--) {
        node = graph->nodes.items[id];
        if (!is_reached[id] || node->is_constant)
            continue;
        for (int i = 0; i < node->input_count; i++)
            is_reached[node->inputs[i]->id] = true;
        struct node_sizes own = node_sizes(node);
        for (int i = 0; i < own.count; i++)
            decide_value(own.items[i]);
    }
    arena_free(&scratch);
}

const struct size *known_elements(struct graph *graph, struct node *node)
{
    return evaluate(graph, node, true);
}

static const struct size *read_elements(struct graph *graph, struct node *node, int64_t guess)
{
    struct size count = node_count(node);
    if (count.open) {
        decide_value(count);
        return NULL;
    }
    if (count.literal > MOST_READ) {
        fail(graph->error, ERROR_LIMIT_EXCEEDED,
             "%" PRId64 " sizes depend on data, and the most is %d", count.literal, MOST_READ);
        return NULL;
    }
    node = dtype_is_float(node->dtype) ? ir_cast(graph, node, DTYPE_I64) : node;
    return count.literal > MOST_ELEMENTS
               ? ir_read_sizes(graph, node, guess)
               : evaluate_with(
                     (struct evaluator){.graph = graph, .may_decide = true, .guess = guess}, node);
}

const struct size *size_elements(struct graph *graph, struct node *node, enum size_kind kind)
{
    const struct size *sizes = known_elements(graph, node);
    if (!sizes && node_is_from_data(graph, node))
        return read_elements(graph, node,
                             kind == AS_OFFSETS        ? GUESSED_OFFSET
                             : typical_count(node) > 2 ? GUESSED_OF_MANY
                                                       : GUESSED_EXTENT);
    if (!sizes)
        fix_sizes_of(graph, node);
    return sizes;
}

const struct size *scalar_size(struct graph *graph, struct node *node)
{
    const struct size *size = known_elements(graph, node);
    return size || graph->error->code != ERROR_NONE ? size
                                                    : read_elements(graph, node, GUESSED_EXTENT);
}
