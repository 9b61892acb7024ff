// A convolution reads its channels in any order, and makes them in any, if its weights are ordered
// to match. So a tensor is held in whichever order is free, up to the convolution that reads it.
#include "passes/shuffles.h"

#include "graph/build.h"
#include "graph/query.h"
#include "graph/replace.h"
#include "passes/position.h"

#include <string.h>

enum { CHANNEL_AXIS = 3, MOST_CHANNELS = 1 << 14, MOST_VIEWS = 8, MOST_STEPS = 32 };

// A tensor with its channels in another order: number i of `node` is channel order[i].
struct permuted {
    struct node *node;
    int axis;
    const int32_t *order;
};

// Views that show some channels of a tensor, and all of its other axes.
struct selection {
    struct node *view;
    struct strided_map map; // for those other axes
    int axis, count;        // of the view's channels
    int32_t *picks;         // which of the tensor's they are
};

typedef LIST(struct selection) selection_list;

struct facts {
    struct permuted held;
    bool is_used;     // by more than views
    node_list ends;   // itself and the views of it that are used
    bool feeds_dense; // is the input of a convolution that mixes all channels
};

struct folder {
    struct graph *graph;
    struct arena scratch;
    struct index_context indices;
    struct facts *facts; // by id, of the nodes that the graph had
};

static int channel_count(const struct node *node, int axis)
{
    return (int)node->shape.dims[axis].literal;
}

static int32_t *new_order(struct folder *folder, int count)
{
    return arena_new(&folder->scratch, int32_t, (size_t)count);
}

static bool has_free_weights(const struct node *node)
{
    return node->primitive == PRIM_CONV && !node->is_constant && node->inputs[1]->is_constant &&
           node->encoding.kind == ENCODING_NONE;
}

static bool is_dense(const struct node *node)
{
    return has_free_weights(node) && node->conv.groups == 1;
}

static bool is_depthwise(const struct node *node)
{
    return has_free_weights(node) && node->conv.groups == channel_count(node, CHANNEL_AXIS) &&
           size_is(node->inputs[1]->shape.dims[1], 1);
}

// A constant with a value for each channel of x.
static struct node *for_channels(struct graph *graph, const struct node *x, int axis,
                                 enum dtype dtype, const void *values)
{
    struct extents shape = {.rank = x->shape.rank};
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = d == axis ? x->shape.dims[d] : SIZE(1);
    size_t bytes = (size_t)channel_count(x, axis) * dtype_size(dtype);
    return ir_weight(graph, dtype, shape, arena_copy(graph->arena, values, bytes));
}

static struct node *gathered(struct graph *graph, struct node *x, int axis, const int32_t *order)
{
    struct gather_map map;
    for (int d = 0; d < MAX_RANK; d++)
        map.from[d] = d == axis ? -1 : d;
    struct node *indices = for_channels(graph, x, axis, DTYPE_I32, order);
    return ir_gather(graph, x, x->shape, &map, &indices);
}

static struct node *reordered(struct graph *graph, struct node *x, int axis, const int32_t *order,
                              int steps);

static struct node *reordered_view(struct graph *graph, struct node *view, int axis,
                                   const int32_t *order, int steps)
{
    struct strided_map map;
    struct node *x = view->inputs[0];
    for (int d = 0; node_as_strided(view, &map) && d < x->shape.rank; d++)
        if (map.from[d] == axis && map.step[d] == 1 &&
            size_is(x->shape.dims[d], view->shape.dims[axis]))
            return ir_strided(graph, reordered(graph, x, d, order, steps), view->shape, &map);
    return NULL;
}

// x in that order, where only constants have to change for it; else NULL.
static struct node *reordered(struct graph *graph, struct node *x, int axis, const int32_t *order,
                              int steps)
{
    if (!(node_varying_axes(x) >> axis & 1))
        return x;
    if (steps == 0 || (x->users > 1 && !node_shows_constant(x)))
        return NULL;
    struct node *view = is_affine_view(x) ? reordered_view(graph, x, axis, order, steps - 1) : NULL;
    if (view || x->is_constant)
        return view ? view : gathered(graph, x, axis, order);
    if (is_dense(x) && axis == CHANNEL_AXIS)
        return ir_clone(graph, x,
                        (struct node *[]){x->inputs[0], gathered(graph, x->inputs[1], 0, order)});
    if (x->primitive != PRIM_POINTWISE)
        return NULL;
    struct node *inputs[3];
    for (int i = 0; i < x->input_count; i++)
        if (!(inputs[i] = reordered(graph, x->inputs[i], axis, order, steps - 1)))
            return NULL;
    return ir_clone(graph, x, inputs);
}

static struct position through_views(struct folder *folder, const struct node *view,
                                     struct position position)
{
    for (; is_affine_view(view); view = view->inputs[0])
        position = position_in_input(&folder->indices, view, &position);
    return position;
}

// The view has at `own` what x has at `source`. Returns the view's axes that it has not matched
// with one of x.
static unsigned match_axes(const struct node *x, int axis, struct position own,
                           struct position source, struct selection *selection)
{
    const struct extents *shape = &selection->view->shape;
    unsigned left = (1U << shape->rank) - 1;
    for (int d = 0; d < x->shape.rank; d++) {
        int from = 0;
        while (from < shape->rank &&
               (d == axis || !(left >> from & 1) || own.at[from] != source.at[d] ||
                !size_is(shape->dims[from], x->shape.dims[d])))
            from++;
        selection->map.from[d] = from;
        selection->map.step[d] = 1;
        left &= ~(1U << from);
    }
    return left;
}

// The channel of the viewed tensor that the view shows as that number; or -1.
static int32_t channel_shown(struct folder *folder, const struct selection *selection, int axis,
                             struct position own, int number)
{
    own.at[selection->axis] = index_constant(&folder->indices, number);
    const struct index *channel = through_views(folder, selection->view, own).at[axis];
    return channel->term_count || channel->constant.open ? -1 : (int32_t)channel->constant.literal;
}

static bool find_selection(struct folder *folder, const struct node *x, int axis, struct node *view,
                           struct selection *selection)
{
    *selection = (struct selection){.view = view};
    if (view->shape.rank != x->shape.rank)
        return false;
    struct position own = position_of_variables(&folder->indices, &view->shape);
    struct position source = through_views(folder, view, own);
    unsigned left = match_axes(x, axis, own, source, selection);
    if (__builtin_popcount(left) != 1)
        return false;
    selection->axis = selection->map.from[axis] = __builtin_ctz(left);
    struct size count = view->shape.dims[selection->axis];
    if (count.open || count.literal > channel_count(x, axis) ||
        !(node_varying_axes(view) >> selection->axis & 1))
        return false;
    selection->count = (int)count.literal;
    selection->picks = new_order(folder, selection->count);
    // Most views only transpose, and to follow each channel through them would take long.
    bool keeps_order = source.at[axis] == own.at[selection->axis];
    for (int i = 0; i < selection->count; i++) {
        selection->picks[i] = keeps_order ? i : channel_shown(folder, selection, axis, own, i);
        if (selection->picks[i] < 0)
            return false;
    }
    return true;
}

// Holds the view as `held`, whose channels are some of the viewed tensor's `total`, if it shows
// just those.
static bool hold_selection(struct folder *folder, const struct selection *selection,
                           struct permuted held, int total)
{
    if (selection->count != channel_count(held.node, held.axis))
        return false;
    int32_t *places = new_order(folder, total), *order = new_order(folder, selection->count);
    for (int i = 0; i < selection->count; i++)
        places[selection->picks[i]] = i + 1;
    for (int i = 0; i < selection->count; i++)
        if ((order[i] = places[held.order[i]] - 1) < 0)
            return false;
    folder->facts[selection->view->id].held = (struct permuted){
        ir_strided(folder->graph, held.node, selection->view->shape, &selection->map),
        selection->axis, order};
    return true;
}

static void hold(struct folder *folder, struct node *node, struct permuted held)
{
    folder->facts[node->id].held = held;
    struct selection selection;
    list_each (end, &folder->facts[node->id].ends)
        if (*end != node && find_selection(folder, node, held.axis, *end, &selection))
            hold_selection(folder, &selection, held, channel_count(node, held.axis));
}

// A part as it is held, with the concat's numbers for its channels.
static struct permuted part_of(struct folder *folder, const struct node *concat, int number,
                               int start)
{
    struct node *part = concat->inputs[number];
    int axis = concat->concat_axis, count = channel_count(part, axis);
    struct permuted held = folder->facts[part->id].held;
    bool is_held = held.node && held.axis == axis;
    int32_t *order = new_order(folder, count);
    for (int i = 0; i < count; i++)
        order[i] = start + (is_held ? held.order[i] : i);
    return (struct permuted){is_held ? held.node : part, axis, order};
}

// For views that show all the channels, the parts lie side by side as they are.
static void join_parts(struct folder *folder, struct node *concat)
{
    int axis = concat->concat_axis, start = 0;
    struct node **parts = arena_new(&folder->scratch, struct node *, (size_t)concat->input_count);
    int32_t *order = new_order(folder, channel_count(concat, axis));
    for (int i = 0; i < concat->input_count; i++) {
        struct permuted part = part_of(folder, concat, i, start);
        int count = channel_count(parts[i] = part.node, axis);
        memcpy(order + start, part.order, (size_t)count * sizeof *order);
        start += count;
    }
    hold(folder, concat, (struct permuted){ir_clone(folder->graph, concat, parts), axis, order});
}

// Two parts are dealt into the half that `is_first` marks and the other one. The part `free` is
// made in such an order that wherever one has a channel for a half, the other has one for the other
// half. Each half is then a choice between them, which the kernel that makes `free` can store.
static bool exchange_parts(struct folder *folder, const struct node *concat, int free,
                           const bool *is_first, struct permuted halves[2])
{
    int axis = concat->concat_axis, count = channel_count(concat, axis) / 2, next[2] = {0};
    struct permuted kept = part_of(folder, concat, !free, !free * count);
    int32_t *order = new_order(folder, count),
            *orders[2] = {new_order(folder, count), new_order(folder, count)};
    bool *keeps = arena_new(&folder->scratch, bool, (size_t)count);
    for (int i = 0; i < count; i++) {
        int half = keeps[i] = is_first[kept.order[i]];
        while (next[half] < count && is_first[free * count + next[half]] == keeps[i])
            next[half]++;
        if (next[half] == count)
            return false;
        order[i] = next[half]++;
        orders[half][i] = free * count + order[i];
        orders[!half][i] = kept.order[i];
    }
    struct graph *graph = folder->graph;
    struct node *made = reordered(graph, concat->inputs[free], axis, order, MOST_STEPS);
    if (!made)
        return false;
    struct node *test = for_channels(graph, made, axis, DTYPE_BOOL, keeps);
    halves[0] = (struct permuted){ir_select(graph, test, kept.node, made), axis, orders[0]};
    halves[1] = (struct permuted){ir_select(graph, test, made, kept.node), axis, orders[1]};
    return halves[0].node && halves[1].node;
}

static void deal_parts(struct folder *folder, const struct node *concat,
                       const selection_list *selections)
{
    int axis = concat->concat_axis, total = channel_count(concat, axis);
    if (concat->input_count != 2 || 2 * channel_count(concat->inputs[0], axis) != total)
        return;
    bool *is_first = arena_new(&folder->scratch, bool, (size_t)total);
    for (int i = 0; i < selections->items->count; i++)
        is_first[selections->items->picks[i]] = true;
    list_each (selection, selections)
        for (int i = 0; i < selection->count; i++)
            if (2 * selection->count != total ||
                is_first[selection->picks[i]] != is_first[selection->picks[0]])
                return;
    struct permuted halves[2];
    if (exchange_parts(folder, concat, 1, is_first, halves) ||
        exchange_parts(folder, concat, 0, is_first, halves))
        list_each (selection, selections)
            hold_selection(folder, selection, halves[!is_first[selection->picks[0]]], total);
}

static bool is_shuffled(const struct selection *selection)
{
    for (int i = 1; i < selection->count; i++)
        if (selection->picks[i] != selection->picks[i - 1] + 1)
            return true;
    return false;
}

static void fold_concat(struct folder *folder, struct node *concat)
{
    const struct facts *facts = &folder->facts[concat->id];
    struct size total = concat->shape.dims[concat->concat_axis];
    if (facts->is_used || total.open || total.literal > MOST_CHANNELS)
        return;
    for (int i = 0; i < concat->input_count; i++)
        if (concat->inputs[i]->shape.dims[concat->concat_axis].open)
            return;
    selection_list selections = {0};
    bool gains = false, are_whole = true;
    list_each (end, &facts->ends)
        gains |= folder->facts[(*end)->id].feeds_dense;
    if (!gains)
        return;
    gains = false;
    list_each (end, &facts->ends) {
        struct selection selection;
        if (!find_selection(folder, concat, concat->concat_axis, *end, &selection))
            return;
        gains |= folder->facts[(*end)->id].feeds_dense && selection.axis == CHANNEL_AXIS &&
                 is_shuffled(&selection);
        are_whole &= selection.count == total.literal;
        list_push(&folder->scratch, &selections, selection);
    }
    if (gains && are_whole)
        join_parts(folder, concat);
    else if (gains)
        deal_parts(folder, concat, &selections);
}

static bool have_one_order(struct permuted a, struct permuted b)
{
    return b.node && a.axis == b.axis &&
           memcmp(a.order, b.order, (size_t)channel_count(a.node, a.axis) * sizeof *a.order) == 0;
}

static void fold_pointwise(struct folder *folder, struct node *node)
{
    struct permuted held = {0};
    for (int i = 0; i < node->input_count && !held.node; i++)
        held = folder->facts[node->inputs[i]->id].held;
    struct node *inputs[3];
    for (int i = 0; held.node && i < node->input_count; i++) {
        struct permuted own = folder->facts[node->inputs[i]->id].held;
        inputs[i] = have_one_order(held, own) ? own.node
                                              : reordered(folder->graph, node->inputs[i], held.axis,
                                                          held.order, MOST_STEPS);
        if (!inputs[i])
            return;
    }
    if (held.node && (held.node = ir_clone(folder->graph, node, inputs)))
        hold(folder, node, held);
}

static void fold_conv(struct folder *folder, struct node *conv)
{
    struct graph *graph = folder->graph;
    struct permuted held = folder->facts[conv->inputs[0]->id].held;
    if (!held.node || held.axis != CHANNEL_AXIS || (!is_dense(conv) && !is_depthwise(conv)))
        return;
    struct node *inputs[] = {held.node,
                             gathered(graph, conv->inputs[1], is_dense(conv), held.order)};
    if (is_dense(conv) && inputs[1])
        memcpy(conv->inputs, inputs, sizeof inputs);
    else if ((held.node = ir_clone(graph, conv, inputs)))
        hold(folder, conv, held);
}

static void gather_facts(struct folder *folder)
{
    const struct graph *graph = folder->graph;
    struct facts *facts = folder->facts;
    list_each (output, &graph->outputs)
        facts[output->node->id].is_used = true;
    list_each (node, &graph->nodes) {
        for (int i = 0; !is_affine_view(*node) && i < (*node)->input_count; i++)
            facts[(*node)->inputs[i]->id].is_used = true;
        if (is_dense(*node))
            facts[(*node)->inputs[0]->id].feeds_dense = true;
    }
    list_each (node, &graph->nodes) {
        struct node *source = *node;
        for (int i = 0; i < MOST_VIEWS && is_affine_view(source); i++)
            source = source->inputs[0];
        if (facts[(*node)->id].is_used)
            list_push(&folder->scratch, &facts[source->id].ends, *node);
    }
}

// What else reads a tensor that is held in another order gathers its channels.
static struct node *restored(struct folder *folder, struct permuted held)
{
    int count = channel_count(held.node, held.axis);
    int32_t *places = new_order(folder, count);
    for (int i = 0; i < count; i++)
        places[held.order[i]] = i;
    return gathered(folder->graph, held.node, held.axis, places);
}

void fold_shuffles(struct graph *graph)
{
    struct folder folder = {.graph = graph};
    const struct origin *origin = graph->origin;
    struct replacements replacements = replacements_for(&folder.scratch, graph);
    folder.indices = index_context(&folder.scratch);
    folder.facts = arena_new(&folder.scratch, struct facts, (size_t)replacements.count);
    gather_facts(&folder);
    for (int id = 0; id < replacements.count; id++) {
        struct node *node = graph->nodes.items[id];
        graph->origin = node->origin;
        if (node->primitive == PRIM_CONCAT && !node->is_constant)
            fold_concat(&folder, node);
        else if (node->primitive == PRIM_POINTWISE)
            fold_pointwise(&folder, node);
        else if (node->primitive == PRIM_CONV)
            fold_conv(&folder, node);
        if (folder.facts[id].held.node)
            replacements.of[id] = restored(&folder, folder.facts[id].held);
    }
    if (graph->nodes.count > replacements.count)
        replace_everywhere(graph, replacements);
    graph->origin = origin;
    arena_free(&folder.scratch);
}
