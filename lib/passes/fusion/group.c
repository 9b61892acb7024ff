// Puts each computed node into a kernel, in one pass over the graph.
//
// A node may join only the last of the kernels that it depends on, or a later one. All its other
// inputs then come from earlier kernels, so no cycle can form.
#include "graph/query.h"
#include "passes/fusion/cost.h"
#include "passes/fusion/fusion.h"
#include "passes/node_cost.h"

// Results of adopt, beside a member's number.
enum { INDEPENDENT = NO_MEMBER, MISALIGNED = -2 };

// Values that may yet need a store, before it is known which of their readers will join.
enum { MAX_OPEN_VALUES = MAX_KERNEL_OUTPUTS + 4 };

struct visit {
    int frame;             // the last position at which the node's tree was counted
    struct kernel *reader; // the last kernel without a root that read it
};

struct grouper {
    struct fusion *fusion;
    struct arena *arena;
    struct visit *visits; // by node id
    int frames, roots;
    bool join_siblings;
    struct kernel *last_map; // the last kernel made with no root and no reduction
    struct kernel *last_row; // and with a reduction
};

static bool is_later(const struct kernel *a, const struct kernel *b)
{
    if (!a || !b)
        return a;
    if (a->after_root != b->after_root)
        return a->after_root > b->after_root;
    return a->depth != b->depth ? a->depth > b->depth : a->number > b->number;
}

static struct kernel *last_dependency(const struct fusion *fusion, const struct node *node)
{
    struct kernel *last = NULL;
    for (int i = 0; i < node->input_count; i++)
        if (is_later(value_of(fusion, node->inputs[i])->kernel, last))
            last = value_of(fusion, node->inputs[i])->kernel;
    return last;
}

static void count_node(struct kernel *kernel, const struct node *node, double evaluations)
{
    kernel->size.operators += node->ends_operator && !node_shows_constant(node);
    kernel->size.primitives++;
    kernel->size.work += evaluations * node_cost(node);
    kernel->size.is_expensive |= node_is_expensive(node);
}

static void add_read(struct grouper *grouper, struct kernel *kernel, struct read read)
{
    bool is_new = true;
    list_each (other, &kernel->reads)
        is_new &= other->node != read.node;
    kernel->size.tensors += is_new;
    list_push(grouper->arena, &kernel->reads, read);
}

static void count_inputs(struct grouper *grouper, struct kernel *kernel, struct read read,
                         int frame);

// A node that is read twice at one position, which is what a frame stands for, is evaluated once.
static void count_tree(struct grouper *grouper, struct kernel *kernel, struct read read, int frame)
{
    if (grouper->visits[read.node->id].frame == frame)
        return;
    grouper->visits[read.node->id].frame = frame;
    if (value_of(grouper->fusion, read.node)->placement != PLACE_INLINE) {
        add_read(grouper, kernel, read);
        return;
    }
    count_node(kernel, read.node, read.evaluations);
    count_inputs(grouper, kernel, read, frame);
}

static void count_inputs(struct grouper *grouper, struct kernel *kernel, struct read read,
                         int frame)
{
    const struct node *node = read.node;
    bool in_parts = node->primitive == PRIM_CONCAT || node->primitive == PRIM_PAD;
    for (int i = 0; i < node->input_count; i++) {
        struct read input = read;
        input.node = node->inputs[i];
        if (in_parts)
            input.evaluations *= (double)typical_count(input.node) / (double)typical_count(node);
        count_tree(grouper, kernel, input,
                   node->primitive == PRIM_POINTWISE ? frame : ++grouper->frames);
    }
}

static void count_operands(struct grouper *grouper, struct kernel *kernel, const struct node *root)
{
    for (int i = 0; i < root->input_count; i++) {
        const struct node *operand = root->inputs[i];
        int reads = root->stage->operands[i].reads;
        // A word gathers several channels, and is one plain load once it is stored.
        bool is_narrow = operand->shape.rank == 4 && size_at_most(operand->shape.dims[3], 4) &&
                         !has_words(root->stage->problem->root);
        double times = reads == RARELY_READ ? 0 : reads ? reads : 1;
        struct read read = {operand, (double)typical_count(operand) * times, true, is_narrow};
        count_tree(grouper, kernel, read, ++grouper->frames);
    }
}

static void count_member(struct grouper *grouper, struct kernel *kernel,
                         const struct member *member)
{
    const struct node *node = member->node;
    int frame = ++grouper->frames;
    count_node(kernel, node, (double)typical_count(node));
    if (node->primitive == PRIM_SCHEDULED) {
        count_operands(grouper, kernel, node);
    } else if (node->primitive == PRIM_POINTWISE || node->primitive == PRIM_REDUCE) {
        for (int i = 0; i < node->input_count; i++) {
            struct read read = {node->inputs[i],
                                .evaluations = (double)typical_count(node->inputs[i])};
            if (member->inputs[i] == NO_MEMBER)
                count_tree(grouper, kernel, read, frame);
        }
    } else if (member->inputs[0] == NO_MEMBER) {
        count_inputs(grouper, kernel,
                     (struct read){node, .evaluations = (double)typical_count(node)}, frame);
    }
}

static const struct position *anchor_position(const struct kernel *kernel, int anchor)
{
    return anchor == NO_MEMBER ? &kernel->position : &kernel->members.items[anchor].position;
}

static int add_member(struct grouper *grouper, struct kernel *kernel, struct member member)
{
    member.position =
        member_position(&grouper->fusion->indices, &member, anchor_position(kernel, member.anchor));
    member.is_row = member.node->primitive == PRIM_REDUCE ||
                    (member.anchor != NO_MEMBER && kernel->members.items[member.anchor].is_row);
    list_push(grouper->arena, &kernel->members, member);
    count_member(grouper, kernel, &member);
    return kernel->members.count - 1;
}

// All reductions of a kernel must run over the same axes of its space, and over whole axes.
static bool align_reduce(struct kernel *kernel, const struct member *member)
{
    if (kernel->root ||
        (member->anchor != NO_MEMBER && kernel->members.items[member->anchor].is_row))
        return false;
    const struct position *domain = anchor_position(kernel, member->anchor);
    unsigned reduced = 0, kept = 0;
    for (int axis = 0; axis < member->node->shape.rank; axis++)
        *(member->node->reduce.axes >> axis & 1 ? &reduced : &kept) |= domain->at[axis]->tags;
    if (!reduced || reduced & kept || (kernel->reduced && kernel->reduced != reduced))
        return false;
    kernel->reduced = reduced;
    return true;
}

// A row's value, broadcast over that same row, takes the position of any member of its shape.
static bool align_broadcast(struct grouper *grouper, const struct kernel *kernel,
                            struct member *member)
{
    const struct member *row = &kernel->members.items[member->inputs[0]];
    for (int anchor = NO_MEMBER; row->is_row && anchor < kernel->members.count; anchor++) {
        const struct extents *shape =
            anchor == NO_MEMBER ? &kernel->space : &kernel->members.items[anchor].node->shape;
        if (!extents_equal(shape, &member->node->shape))
            continue;
        struct position source = position_in_input(&grouper->fusion->indices, member->node,
                                                   anchor_position(kernel, anchor));
        member->anchor = anchor;
        if (position_equal(&source, &row->position, row->node->shape.rank))
            return true;
    }
    return false;
}

static int adopt(struct grouper *grouper, struct kernel *kernel, const struct node *node);

// Fills in the members among its inputs, which must all be at one position.
static bool adopt_inputs(struct grouper *grouper, struct kernel *kernel, struct member *member)
{
    for (int i = 0; i < member->node->input_count; i++) {
        const struct node *input = member->node->inputs[i];
        int number = member->inputs[i] = adopt(grouper, kernel, input);
        if (number == MISALIGNED)
            return false;
        if (number == INDEPENDENT)
            continue;
        if (member->anchor == NO_MEMBER)
            member->anchor = number;
        if (!position_equal(anchor_position(kernel, number),
                            anchor_position(kernel, member->anchor), input->shape.rank))
            return false;
    }
    return true;
}

static struct member on_the_space(const struct node *node)
{
    return (struct member){node, {NO_MEMBER, NO_MEMBER, NO_MEMBER}, .anchor = NO_MEMBER};
}

static const struct extents *domain_shape(const struct node *node)
{
    return node->primitive == PRIM_REDUCE ? &node->inputs[0]->shape : &node->shape;
}

static int adopt_node(struct grouper *grouper, struct kernel *kernel, const struct node *node)
{
    bool is_view = is_affine_view(node), is_reduce = node->primitive == PRIM_REDUCE;
    struct member member = on_the_space(node);
    if ((!is_view && !is_reduce && node->primitive != PRIM_POINTWISE) ||
        !adopt_inputs(grouper, kernel, &member))
        return MISALIGNED;
    bool aligned = true;
    if (member.anchor == NO_MEMBER)
        aligned = extents_equal(domain_shape(node), &kernel->space);
    else if (is_view && !is_one_to_one_view(node))
        aligned = align_broadcast(grouper, kernel, &member);
    if (!aligned || (is_reduce && !align_reduce(kernel, &member)))
        return MISALIGNED;
    return add_member(grouper, kernel, member);
}

// Makes a member of each inlined node between the kernel and a node that wants to join it.
static int adopt(struct grouper *grouper, struct kernel *kernel, const struct node *node)
{
    const struct value *value = value_of(grouper->fusion, node);
    if (value->kernel != kernel)
        return INDEPENDENT;
    for (int number = kernel->members.count - 1; number >= 0; number--)
        if (kernel->members.items[number].node == node)
            return number;
    return value->placement == PLACE_INLINE ? adopt_node(grouper, kernel, node) : MISALIGNED;
}

static int open_values(const struct grouper *grouper, const struct kernel *kernel)
{
    int readers[MAX_KERNEL_PRIMITIVES] = {0}, open = 0;
    for (int number = kernel->members.count - 1; number >= 0; number--) {
        const struct member *member = &kernel->members.items[number];
        open += readers[number] < member->node->users ||
                value_of(grouper->fusion, member->node)->must_be_stored;
        for (int i = 0; i < MAX_MEMBER_INPUTS; i++)
            if (member->inputs[i] != NO_MEMBER)
                readers[member->inputs[i]]++;
    }
    return open;
}

static const char *passed_limit(const struct grouper *grouper, const struct kernel *kernel)
{
    if (kernel->size.operators > MAX_KERNEL_OPERATORS ||
        kernel->size.primitives > MAX_KERNEL_PRIMITIVES)
        return "that has as many operators as a kernel may";
    int open = open_values(grouper, kernel);
    if (open > MAX_OPEN_VALUES)
        return "that has as many outputs as a kernel may";
    if (kernel->size.tensors + open > max_kernel_tensors(grouper->fusion))
        return "that has as many arguments as the device allows";
    return NULL;
}

static bool is_final_copy(const struct value *value)
{
    return value->output >= 0 || value->whole;
}

static const char *closed_to(const struct grouper *grouper, const struct kernel *kernel,
                             const struct node *node)
{
    if (grouper->fusion->unfused && kernel->members.items[0].node->origin != node->origin)
        return "fusion is off";
    if (kernel->root && (kernel->root->stage->is_partial || kernel->root->stage->in_place))
        return "that one's method takes nothing after it";
    if (kernel->root && node->primitive == PRIM_REDUCE)
        return "a reduction needs whole rows, and that one works in tiles";
    if (kernel->size.forced_stores >= MAX_KERNEL_OUTPUTS)
        return "that has as many outputs as a kernel may";
    return NULL;
}

// Returns NULL where the node has joined, and otherwise why not.
static const char *try_join(struct grouper *grouper, struct kernel *kernel, const struct node *node)
{
    const char *why_not = closed_to(grouper, kernel, node);
    if (why_not)
        return why_not;
    struct kernel before = *kernel;
    why_not = adopt_node(grouper, kernel, node) == MISALIGNED
                  ? "an element here needs more of that one than the element in its place"
                  : passed_limit(grouper, kernel);
    if (why_not)
        *kernel = before;
    return why_not;
}

static struct kernel *new_kernel(struct grouper *grouper, const struct node *node,
                                 const struct kernel *after, const char *why_new)
{
    struct fusion *fusion = grouper->fusion;
    struct kernel *kernel = arena_new(grouper->arena, struct kernel, 1);
    bool is_reduce = node->primitive == PRIM_REDUCE;
    kernel->root = node->primitive == PRIM_SCHEDULED ? node : NULL;
    kernel->space = *domain_shape(node);
    kernel->order = value_of(fusion, node)->order;
    kernel->position = position_of_variables(&fusion->indices, &kernel->space);
    kernel->after = after;
    kernel->why_new = why_new;
    // One without a root ranks right after what it reads, so that it holds back no root's consumer.
    kernel->after_root = kernel->root ? ++grouper->roots : after ? after->after_root : 0;
    kernel->depth = !kernel->root && after ? after->depth + 1 : 0;
    kernel->number = fusion->kernels.count;
    list_push(grouper->arena, &fusion->kernels, kernel);
    struct member first = on_the_space(node);
    if (is_reduce)
        align_reduce(grouper->last_row = kernel, &first);
    else if (!kernel->root)
        grouper->last_map = kernel;
    add_member(grouper, kernel, first);
    return kernel;
}

// A kernel that the node does not depend on, but could share a launch and its loads with.
static struct kernel *sibling_of(const struct grouper *grouper, const struct node *node)
{
    if (node->primitive != PRIM_REDUCE)
        return grouper->join_siblings && grouper->last_map && !grouper->last_map->reduced
                   ? grouper->last_map
                   : NULL;
    const struct node *source = node->inputs[0];
    while (value_of(grouper->fusion, source)->placement == PLACE_INLINE && source->input_count)
        source = source->inputs[0];
    if (grouper->visits[source->id].reader || source->primitive != PRIM_REDUCE)
        return grouper->visits[source->id].reader;
    // The next steps of reductions that share a kernel, as a range's two ends do.
    struct kernel *row = grouper->last_row;
    return row && row->after == value_of(grouper->fusion, source)->kernel ? row : NULL;
}

static bool join_sibling(struct grouper *grouper, struct kernel *sibling, const struct node *node,
                         const struct kernel *last)
{
    if (!is_later(sibling, last) || !extents_equal(&sibling->space, domain_shape(node)))
        return false;
    const struct order *order = &value_of(grouper->fusion, node)->order;
    for (int i = 0; i < sibling->space.rank; i++)
        if (order->axes[i] != sibling->order.axes[i])
            return false;
    return !try_join(grouper, sibling, node);
}

static struct kernel *kernel_for(struct grouper *grouper, const struct node *node)
{
    struct kernel *last = last_dependency(grouper->fusion, node);
    if (node->primitive == PRIM_SCHEDULED)
        return new_kernel(grouper, node, last,
                          last ? "this needs a grid of its own, and no method here joins the two"
                               : NULL);
    const char *why_not = last ? try_join(grouper, last, node) : NULL;
    if (last && !why_not)
        return last;
    struct kernel *sibling = sibling_of(grouper, node);
    if (join_sibling(grouper, sibling, node, last))
        return sibling;
    return new_kernel(grouper, node, last, why_not);
}

static void place(struct grouper *grouper, const struct node *node)
{
    struct value *value = value_of(grouper->fusion, node);
    if (value->placement != PLACE_COMPUTED) {
        value->kernel = last_dependency(grouper->fusion, node);
        return;
    }
    struct kernel *kernel = value->kernel = kernel_for(grouper, node);
    kernel->size.forced_stores += is_final_copy(value);
    if (!kernel->root)
        list_each (read, &kernel->reads)
            grouper->visits[read->node->id].reader = kernel;
}

void group_nodes(struct fusion *fusion, bool join_siblings)
{
    struct grouper grouper = {fusion, fusion->graph->arena, .join_siblings = join_siblings};
    grouper.visits = arena_new(grouper.arena, struct visit, (size_t)fusion->values.count);
    fusion->kernels = (kernel_list){0};
    list_each (node, &fusion->sequence)
        place(&grouper, *node);
}
