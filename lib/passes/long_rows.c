#include "passes/long_rows.h"

#include "base/util.h"
#include "graph/parts.h"
#include "graph/scalar.h"
#include "passes/layout.h"

// Below these sizes a second launch costs more than it gains.
enum { LEAST_ELEMENTS = 1 << 21, LEAST_PART = 1 << 11, FEWEST_PARTS = 4 };
// In a chain, it is only a stage.
enum { CHAINED_SMALLER = 8 };
// A work-group may take several rows, and a compute unit several groups.
enum { ROWS_FOR_A_GPU_UNIT = 8 };

// The longest row that leaves a work-group short. Where rows lie side by side in memory, a CPU's
// group takes a vector of them.
enum { LONGEST_ROW = 1 << 18, LONGEST_INTERLEAVED_ROW = 1 << 16 };
// The more rows a GPU has, the fewer items share each. So a long one must also fit the device.
enum { ALWAYS_SHORT_ROW = 1 << 13, GPU_UNIT_ELEMENTS = 1 << 19, NVIDIA_UNIT_ELEMENTS = 1 << 22 };
enum { PARTS_OF_LONGEST_ROW = 8 };

static struct size row_length(const struct node *reduce)
{
    return size_div(node_count(reduce->inputs[0]), node_count(reduce));
}

static bool reduces(const struct node *reduce, int axis)
{
    return reduce->reduce.axes >> axis & 1;
}

static int64_t wanted_parts(const struct node *reduce, const struct target *target)
{
    int64_t elements = typical_count(reduce->inputs[0]), rows = typical_count(reduce);
    int64_t enough = (int64_t)target->compute_units * (target->is_cpu ? 1 : ROWS_FOR_A_GPU_UNIT);
    int64_t scaled = elements * (target->chains ? CHAINED_SMALLER : 1);
    if (scaled < LEAST_ELEMENTS || rows >= enough)
        return 1;
    return min64(2 * FEWEST_PARTS * enough / rows, scaled / rows / LEAST_PART);
}

static int64_t longest_row(const struct node *reduce, const struct order *order,
                           const struct target *target)
{
    if (target->kind != TARGET_CPU) {
        int64_t each = target->kind == TARGET_NVIDIA ? NVIDIA_UNIT_ELEMENTS : GPU_UNIT_ELEMENTS;
        int64_t share = each * target->compute_units / typical_count(reduce);
        return min64(max64(share, ALWAYS_SHORT_ROW), LONGEST_ROW);
    }
    const struct extents *shape = &reduce->inputs[0]->shape;
    int innermost = shape->rank - 1;
    while (size_is(shape->dims[order->axes[innermost]], 1))
        innermost--;
    return reduces(reduce, order->axes[innermost]) ? LONGEST_ROW : LONGEST_INTERLEAVED_ROW;
}

static int64_t largest_divisor(int64_t number, int64_t most)
{
    int64_t divisor = max64(min64(number, most), 1);
    while (number % divisor != 0)
        divisor--;
    return divisor;
}

// The reduction of each part of one axis, in the input's rank.
static struct node *partial_results(struct graph *graph, const struct node *reduce, int axis,
                                    struct parts parts)
{
    struct extents result = reduce->shape;
    result.dims[axis] = parts.count;
    unsigned before = reduce->reduce.axes & ((1U << axis) - 1);
    unsigned axes = before | (reduce->reduce.axes - before) << 1;
    struct node *x = reduce->inputs[0];
    x = parts.count.open ? ir_padded_parts(graph, x, axis, parts.size,
                                           ir_literal(graph, x->dtype,
                                                      scalar_identity(reduce->reduce.op, x->dtype)))
                         : ir_parts(graph, x, axis, parts);
    return ir_reshape(graph, ir_reduce(graph, reduce->reduce.op, x, axes), result);
}

// Leaves the node only the parts' results to reduce.
static bool split(struct graph *graph, struct node *reduce, int axis, struct parts parts)
{
    graph->origin = reduce->origin;
    struct parts last = parts.count.open
                            ? (struct parts){0}
                            : last_part(parts, reduce->inputs[0]->shape.dims[axis].literal);
    struct node *results[2] = {parts.size == 1
                                   ? ir_reduce(graph, reduce->reduce.op, reduce->inputs[0],
                                               reduce->reduce.axes & ~(1U << axis))
                                   : partial_results(graph, reduce, axis, parts),
                               last.size ? partial_results(graph, reduce, axis, last) : NULL};
    reduce->inputs[0] = last.size ? ir_concat(graph, results, 2, axis) : results[0];
    reduce->reduce.axes = 1U << axis;
    return reduce->inputs[0];
}

// The axis whose equal parts would fill the device and be short enough, or -1.
static int filling_parts(const struct node *reduce, const struct target *target, int64_t longest,
                         struct parts *parts)
{
    const struct extents *shape = &reduce->inputs[0]->shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis].open)
            continue;
        int64_t count = largest_divisor(shape->dims[axis].literal, wanted_parts(reduce, target));
        *parts = (struct parts){0, SIZE(count), shape->dims[axis].literal / count};
        if (reduces(reduce, axis) && count >= FEWEST_PARTS &&
            size_most(row_length(reduce)) / count <= longest)
            return axis;
    }
    return -1;
}

// Cuts the outermost axis in memory, so that a part lies together.
static int short_parts(const struct node *reduce, const struct order *order, int64_t longest,
                       struct parts *parts)
{
    const int *axis = order->axes;
    while (!reduces(reduce, *axis))
        axis++;
    struct size extent = reduce->inputs[0]->shape.dims[*axis],
                others = size_div(row_length(reduce), extent);
    int64_t most = max64(longest / PARTS_OF_LONGEST_ROW / size_most(others), 1);
    // Other axes make parts enough, with no padding.
    if (extent.open && size_most(extent) <= longest && !size_is(others, 1))
        most = 1;
    *parts = extent.open ? (struct parts){0, size_ceil_div(extent, most), most}
                         : equal_parts(extent.literal, most);
    return *axis;
}

static bool split_if_long(struct graph *graph, struct node *reduce, const struct order *order,
                          const struct target *target, bool may_fill)
{
    int64_t longest = longest_row(reduce, order, target);
    struct parts parts;
    int axis = may_fill ? filling_parts(reduce, target, longest, &parts) : -1;
    if (axis < 0 && size_most(row_length(reduce)) > longest)
        axis = short_parts(reduce, order, longest, &parts);
    return axis < 0 || split(graph, reduce, axis, parts);
}

static bool may_be_long(const struct node *node)
{
    return node->primitive == PRIM_REDUCE && !node->is_constant && node->shape.rank < MAX_RANK &&
           size_most(row_length(node)) >= (int64_t)FEWEST_PARTS * LEAST_PART;
}

// Either step of a split may still be long, so rounds follow until one changes nothing.
bool split_long_rows(struct graph *graph, const struct target *target)
{
    for (bool is_first = true;; is_first = false) {
        int count = graph->nodes.count;
        const struct order *orders = NULL;
        for (int id = 0; id < count; id++) {
            struct node *node = graph->nodes.items[id];
            if (!may_be_long(node))
                continue;
            orders = orders ? orders : choose_layouts(graph);
            if (!split_if_long(graph, node, &orders[id], target, is_first))
                return false;
        }
        if (graph->nodes.count == count)
            return true;
        graph_sort(graph);
    }
}
