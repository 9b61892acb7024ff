#include "codegen/batch_pieces.h"

#include "base/util.h"
#include "executable/plan.h"
#include "graph/build.h"
#include "graph/query.h"
#include "graph/replace.h"
#include "passes/root_pairs.h"

#include <math.h>

// A launch more, with its start and its last groups; and what is worth the longer plan.
enum { LAUNCH_NS = 5000, LEAST_GAIN_NS = 15000 };

// In a nanosecond: over the bus, and for each compute unit.
enum { UPLOADED_BYTES = 50, STREAMED_BYTES = 25, FLOPS = 300, TENSOR_FLOPS = 2600 };

// In place of the axis along which a node holds the samples, each an equal run of it.
enum { UNRELATED = -1, MIXED = -2 };

struct cutter {
    struct graph *graph;
    const struct target *target;
    bool half;
    struct arena scratch;
    struct node *input;
    struct size samples;
    int *axes;          // by id
    int *last_readers;  // the same, through views
    bool *follows_root; // the same: whether a root's kernel can store it
    double gain_ns;     // of the best cut so far
    int pieces;
    int end; // the nodes below this id are repeated, unless they are unrelated to the input
};

static int axis_of(const struct cutter *cutter, const struct node *node)
{
    return cutter->axes[node->id];
}

static int axis_after_reshape(const struct cutter *cutter, const struct node *node, int axis)
{
    struct size outer = SIZE(1), own = SIZE(1);
    for (int i = 0; i < axis; i++)
        outer = size_mul(outer, node->inputs[0]->shape.dims[i]);
    for (int i = 0; i < node->shape.rank; own = size_mul(own, node->shape.dims[i++]))
        if (size_is(own, outer) && size_divides(cutter->samples, node->shape.dims[i], NULL))
            return i;
    return MIXED;
}

static int axis_after_map(const struct node *node, int axis)
{
    const struct strided_map *map = &node->strided;
    int to = map->from[axis];
    bool is_whole = to >= 0 && map->step[axis] == 1 && size_is(map->start[axis], 0) &&
                    size_is(node->shape.dims[to], node->inputs[0]->shape.dims[axis]);
    return is_whole ? to : MIXED;
}

// These take their unrelated operands in pieces too.
static bool cuts_all_inputs(const struct node *node, int axis)
{
    return node->primitive == PRIM_POINTWISE || node->primitive == PRIM_CONCAT ||
           (node->primitive == PRIM_MATMUL && axis == 0);
}

// Given the one axis of all its related inputs.
static int axis_after(const struct cutter *cutter, const struct node *node, int axis)
{
    for (int i = 1; i < node->input_count && !cuts_all_inputs(node, axis); i++)
        if (axis_of(cutter, node->inputs[i]) != UNRELATED)
            return MIXED;
    switch (node->primitive) {
    case PRIM_RESHAPE:
        return axis_after_reshape(cutter, node, axis);
    case PRIM_STRIDED:
        return axis_after_map(node, axis);
    case PRIM_POINTWISE:
        return axis;
    case PRIM_PAD:
    case PRIM_CONCAT:
    case PRIM_REDUCE:
    case PRIM_PACK:
        return size_is(node->shape.dims[axis], node->inputs[0]->shape.dims[axis]) ? axis : MIXED;
    case PRIM_POOL:
    case PRIM_CONV:
        return axis == 0 ? axis : MIXED;
    case PRIM_MATMUL:
        return axis < 2 ? axis : MIXED;
    default:
        return MIXED;
    }
}

static int find_axis(const struct cutter *cutter, const struct node *node)
{
    int axis = node == cutter->input ? 0 : UNRELATED;
    for (int i = 0; i < node->input_count; i++) {
        int own = axis_of(cutter, node->inputs[i]);
        if (own != UNRELATED)
            axis = axis == UNRELATED || axis == own ? own : MIXED;
    }
    return axis < 0 || node == cutter->input ? axis : axis_after(cutter, node, axis);
}

static double root_ns(const struct cutter *cutter, const struct node *root)
{
    bool is_narrow = cutter->half || root->dtype == DTYPE_F16 || has_words(root);
    double results = (double)typical_count(root), terms = 0;
    if (root->primitive == PRIM_CONV)
        terms = (double)typical_count(root->inputs[1]) / (double)size_typical(root->shape.dims[3]);
    if (root->primitive == PRIM_MATMUL)
        terms = (double)size_typical(root->inputs[0]->shape.dims[2]);
    double bytes = (results + (double)typical_count(root->inputs[0])) * (is_narrow ? 2 : 4);
    return (2 * results * terms / (is_narrow ? TENSOR_FLOPS : FLOPS) + bytes / STREAMED_BYTES) /
           cutter->target->compute_units;
}

static bool is_dense_layer(const struct cutter *cutter, const struct node *node)
{
    bool multiplies =
        node->primitive == PRIM_MATMUL || (node->primitive == PRIM_CONV && node->conv.groups == 1);
    return multiplies && axis_of(cutter, node->inputs[1]) == UNRELATED;
}

// Not between roots that one kernel might compute.
static bool may_end_before(const struct cutter *cutter, const struct node *root)
{
    if (!is_dense_layer(cutter, root))
        return false;
    const struct node *before = root_before(root->inputs[0], 1);
    return !before || is_dense_layer(cutter, before);
}

static bool is_view(const struct node *node)
{
    return node->primitive == PRIM_RESHAPE || node->primitive == PRIM_STRIDED ||
           node->primitive == PRIM_PAD || node->primitive == PRIM_PACK;
}

static const struct node *viewed(const struct node *node)
{
    while (is_view(node))
        node = node->inputs[0];
    return node;
}

static void find_last_readers(struct cutter *cutter)
{
    const struct graph *graph = cutter->graph;
    cutter->last_readers = arena_new(&cutter->scratch, int, (size_t)graph->nodes.count);
    list_each (node, &graph->nodes)
        for (int i = 0; !is_view(*node) && i < (*node)->input_count; i++)
            cutter->last_readers[viewed((*node)->inputs[i])->id] = (*node)->id;
}

static int64_t typical_bytes(const struct node *node)
{
    return typical_count(node) * (int64_t)dtype_size(node->dtype);
}

// The layers before a place in the graph.
struct prefix {
    double work_ns;
    int roots;
    int last_reader; // of what they read, and of what they could not store in its place in the
                     // whole
};

static void add_node(const struct cutter *cutter, struct prefix *prefix, const struct node *node)
{
    if (node_is_root(node)) {
        prefix->work_ns += root_ns(cutter, node);
        prefix->roots++;
    }
    bool *follows_root = &cutter->follows_root[node->id];
    *follows_root = node_is_root(node);
    for (int i = 0; i < node->input_count; i++) {
        int input = viewed(node->inputs[i])->id;
        if (cutter->axes[input] == UNRELATED)
            continue;
        *follows_root |= node->primitive == PRIM_POINTWISE && cutter->follows_root[input];
        prefix->last_reader = (int)max64(prefix->last_reader, cutter->last_readers[input]);
    }
    if (!*follows_root)
        prefix->last_reader = (int)max64(prefix->last_reader, cutter->last_readers[node->id]);
}

static void consider_end(struct cutter *cutter, struct prefix prefix, int end)
{
    double hidden_ns = fmin(prefix.work_ns, (double)typical_bytes(cutter->input) / UPLOADED_BYTES);
    int64_t most = min64(size_least(cutter->samples), MAX_INPUT_PIECES);
    for (int pieces = 2; pieces <= most; pieces *= 2) {
        double gain_ns = (pieces - 1) * (hidden_ns / pieces - (double)prefix.roots * LAUNCH_NS);
        if (gain_ns > cutter->gain_ns) {
            cutter->gain_ns = gain_ns;
            cutter->pieces = pieces;
            cutter->end = end;
        }
    }
}

// Joining the pieces must cost no copy.
static void find_best_cut(struct cutter *cutter)
{
    struct prefix prefix = {0};
    cutter->axes = arena_new(&cutter->scratch, int, (size_t)cutter->graph->nodes.count);
    cutter->follows_root = arena_new(&cutter->scratch, bool, (size_t)cutter->graph->nodes.count);
    cutter->gain_ns = LEAST_GAIN_NS;
    list_each (item, &cutter->graph->nodes) {
        const struct node *node = *item;
        int axis = cutter->axes[node->id] = find_axis(cutter, node);
        if (axis == MIXED)
            return;
        if (axis == UNRELATED || is_view(node))
            continue;
        if (prefix.last_reader < node->id && may_end_before(cutter, node))
            consider_end(cutter, prefix, node->id);
        add_node(cutter, &prefix, node);
    }
}

static bool is_repeated(const struct cutter *cutter, const struct node *node)
{
    return node->id < cutter->end && axis_of(cutter, node) != UNRELATED;
}

struct range {
    struct size first, count; // of the samples
};

static struct size in_units_of(const struct cutter *cutter, struct size extent, struct size samples)
{
    struct size unit;
    size_divides(cutter->samples, extent, &unit);
    return size_mul(unit, samples);
}

static struct node *node_for_range(struct cutter *cutter, const struct node *node,
                                   struct replacements copies, struct range range)
{
    struct graph *graph = cutter->graph;
    int axis = axis_of(cutter, node);
    struct size extent = node->shape.dims[axis], count = in_units_of(cutter, extent, range.count);
    struct node **inputs = arena_new(&cutter->scratch, struct node *, (size_t)node->input_count);
    graph->origin = node->origin;
    for (int i = 0; i < node->input_count; i++) {
        struct node *input = node->inputs[i];
        inputs[i] =
            is_repeated(cutter, input) ? copies.of[input->id]
            : cuts_all_inputs(node, axis)
                ? ir_slice(graph, input, axis, in_units_of(cutter, extent, range.first), count, 1)
                : input;
    }
    struct node *copy = ir_clone(graph, node, inputs);
    if (copy)
        copy->shape.dims[axis] = count;
    if (copy && node == cutter->input)
        copy->input_start = in_units_of(cutter, node_count(node), range.first);
    return copy;
}

// The later pieces have the odd samples.
static bool repeat_nodes(struct cutter *cutter, struct replacements *copies)
{
    int pieces = cutter->pieces;
    struct range range = {SIZE(0), SIZE(0)};
    for (int piece = 0; piece < pieces; piece++) {
        range.first = size_add(range.first, range.count);
        range.count = size_div(size_add(cutter->samples, piece), pieces);
        if (piece == pieces - 1)
            range.count =
                size_within(size_sub(cutter->samples, range.first), 1, size_most(range.count));
        for (int id = 0; id < cutter->end; id++) {
            const struct node *node = cutter->graph->nodes.items[id];
            if (is_repeated(cutter, node) &&
                !(copies[piece].of[id] = node_for_range(cutter, node, copies[piece], range)))
                return false;
        }
    }
    return true;
}

// Each node gives way to its pieces, joined; those that no later node reads are then dead. A view
// stays a view of the whole, so that nothing is stored twice.
static void join_pieces(struct cutter *cutter, const struct replacements *copies,
                        struct replacements joined)
{
    struct graph *graph = cutter->graph;
    int pieces = cutter->pieces;
    for (int id = 0; id < cutter->end; id++) {
        const struct node *node = graph->nodes.items[id];
        if (!is_repeated(cutter, node) || is_view(node))
            continue;
        struct node *parts[MAX_INPUT_PIECES];
        for (int piece = 0; piece < pieces; piece++)
            parts[piece] = copies[piece].of[id];
        graph->origin = node->origin;
        joined.of[id] = ir_node(graph, PRIM_CONCAT, node->dtype, node->shape, parts, pieces);
        joined.of[id]->concat_axis = axis_of(cutter, node);
        joined.of[id]->is_power = node->is_power;
    }
    for (int id = 0; id < joined.count; id++)
        replace_inputs(graph->nodes.items[id], joined);
    replace_outputs(graph, joined);
    graph_sort(graph);
}

static struct node *largest_input(const struct graph *graph)
{
    struct node *largest = NULL;
    list_each (input, &graph->inputs)
        if (!input->traits.is_state && input->node->shape.rank > 1 &&
            (!largest || typical_bytes(input->node) > typical_bytes(largest)))
            largest = input->node;
    return largest;
}

// Each piece must begin where a tensor may.
static bool may_cut(const struct cutter *cutter)
{
    const struct node *input = cutter->input;
    if (size_least(cutter->samples) < 2 ||
        typical_bytes(input) < 2L * LEAST_GAIN_NS * UPLOADED_BYTES)
        return false;
    struct size sample = in_units_of(cutter, node_count(input), SIZE(dtype_size(input->dtype)));
    return size_factor(sample) % TENSOR_ALIGNMENT == 0;
}

static bool cut(struct cutter *cutter)
{
    struct replacements copies[MAX_INPUT_PIECES];
    struct replacements joined = replacements_for(&cutter->scratch, cutter->graph);
    for (int piece = 0; piece < cutter->pieces; piece++)
        copies[piece] = replacements_for(&cutter->scratch, cutter->graph);
    if (!repeat_nodes(cutter, copies))
        return false;
    join_pieces(cutter, copies, joined);
    return true;
}

bool cut_batch_into_pieces(struct graph *graph, const struct target *target, bool half)
{
    struct cutter cutter = {graph, target, half, .input = largest_input(graph)};
    if (target->kind != TARGET_NVIDIA || target->shares_host_memory || !cutter.input)
        return true;
    cutter.samples = cutter.input->shape.dims[0];
    if (!may_cut(&cutter))
        return true;
    find_last_readers(&cutter);
    find_best_cut(&cutter);
    bool done = !cutter.pieces || cut(&cutter);
    arena_free(&cutter.scratch);
    return done;
}
