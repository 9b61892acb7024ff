#include "passes/fusion/fusion.h"

// About the most that a tensor has for one token of a decoder.
enum { TOKEN_ELEMENTS = 4096 };

bool packs_in_place(const struct fusion *fusion, const struct node *pack)
{
    return value_of(fusion, pack)->is_in_place;
}

struct source_place find_source(const struct fusion *fusion, struct index_context *context,
                                const struct node *node, const struct position *position)
{
    struct source_place place = {value_of(fusion, node), *position, 1};
    for (; place.tensor->placement == PLACE_INLINE; place.tensor = value_of(fusion, node)) {
        if (is_affine_view(node)) {
            place.position = position_in_input(context, node, &place.position);
        } else if (packs_in_place(fusion, node)) {
            const struct index **last = &place.position.at[node->shape.rank - 1];
            place.width = (int)dtype_size(node->dtype);
            *last = index_add(context, index_constant(context, 0), place.width, *last);
        } else {
            return (struct source_place){0};
        }
        node = node->inputs[0];
    }
    return place;
}

struct position member_position(struct index_context *context, const struct member *member,
                                const struct position *anchor)
{
    bool follows_input = member->inputs[0] != NO_MEMBER && is_one_to_one_view(member->node);
    struct position position =
        follows_input ? position_in_view(context, member->node, anchor) : *anchor;
    if (member->node->primitive == PRIM_REDUCE)
        for (int axis = 0; axis < member->node->shape.rank; axis++)
            if (member->node->reduce.axes >> axis & 1)
                position.at[axis] = index_constant(context, 0);
    return position;
}

bool is_appended_aside(const struct fusion *fusion, const struct value *value)
{
    if (!fusion->target->chains || fusion->unfused || value->output < 0)
        return false;
    const struct port_traits *port = &fusion->graph->outputs.items[value->output].traits;
    return port->is_state && port->append_axis >= 0 && typical_count(value->node) <= TOKEN_ELEMENTS;
}

bool kernel_is_auxiliary(const struct kernel *kernel)
{
    if (kernel->root)
        return kernel->root->stage->is_partial;
    list_each (member, &kernel->members)
        if (!member->node->prepares)
            return false;
    return true;
}

static void mark_stored(struct fusion *fusion)
{
    list_each (value, &fusion->values)
        value->is_stored = value->placement == PLACE_COMPUTED && value->must_be_stored;
    list_each (kernel, &fusion->kernels)
        list_each (read, &(*kernel)->reads) {
            struct value *value = value_of(fusion, read->node);
            value->is_stored = value->placement == PLACE_COMPUTED;
        }
}

static void push_producers(const struct fusion *fusion, const struct kernel *kernel,
                           kernel_list *stack)
{
    struct arena *arena = fusion->graph->arena;
    for (int i = kernel->reads.count - 1; i >= 0; i--) {
        const struct value *value = value_of(fusion, kernel->reads.items[i].node);
        if (value->placement == PLACE_COMPUTED)
            list_push(arena, stack, value->kernel);
        else if (value->placement == PLACE_ASSEMBLED)
            for (int part = value->node->input_count - 1; part >= 0; part--)
                list_push(arena, stack, value_of(fusion, value->node->inputs[part])->kernel);
    }
}

static bool only_appends(const struct fusion *fusion, const struct kernel *kernel)
{
    return kernel->after &&
           is_appended_aside(fusion, value_of(fusion, kernel->members.items[0].node));
}

// Small ones before any root, as for a token's mask and angles, can share the first few levels.
static void stack_openers(const struct fusion *fusion, kernel_list *stack)
{
    enum { MOST_DEPTH = 3 };
    for (int depth = MOST_DEPTH; depth >= 0; depth--) {
        for (int i = fusion->kernels.count - 1; i >= 0; i--) {
            struct kernel *kernel = fusion->kernels.items[i];
            if (!kernel->after_root && kernel->depth == depth &&
                size_typical(extents_count(&kernel->space)) <= TOKEN_ELEMENTS)
                list_push(fusion->graph->arena, stack, kernel);
        }
    }
}

// As they were made, except in a chain: there, one that only appends comes right after its
// producer. The last is first, and some may be there twice.
static kernel_list stack_kernels(const struct fusion *fusion)
{
    struct arena *arena = fusion->graph->arena;
    kernel_list stack = {0},
                *appends = arena_new(arena, kernel_list, (size_t)fusion->kernels.count);
    for (int i = fusion->kernels.count - 1; i >= 0; i--) {
        struct kernel *kernel = fusion->kernels.items[i];
        list_each (append, &appends[i])
            list_push(arena, &stack, *append);
        kernel_list *place =
            only_appends(fusion, kernel) ? &appends[kernel->after->number] : &stack;
        list_push(arena, place, kernel);
    }
    if (fusion->target->chains)
        stack_openers(fusion, &stack);
    return stack;
}

// Kernels keep that order, except that each follows all that it reads.
static void order_launches(struct fusion *fusion)
{
    enum state { UNSEEN, WAITING, LAUNCHED };
    struct arena *arena = fusion->graph->arena;
    enum state *states = arena_new(arena, enum state, (size_t)fusion->kernels.count);
    kernel_list stack = stack_kernels(fusion), ordered = {0};
    while (stack.count) {
        struct kernel *kernel = stack.items[stack.count - 1];
        if (states[kernel->number] == UNSEEN) {
            states[kernel->number] = WAITING;
            push_producers(fusion, kernel, &stack);
            continue;
        }
        if (states[kernel->number] == WAITING) {
            kernel->launch = ordered.count;
            list_push(arena, &ordered, kernel);
        }
        states[kernel->number] = LAUNCHED;
        stack.count--;
    }
    fusion->kernels = ordered;
}

static void make_kernels(struct fusion *fusion, bool join_siblings)
{
    group_nodes(fusion, join_siblings);
    mark_stored(fusion);
    order_launches(fusion);
}

// The first grouping shows which kernels could fold into their readers; the second is final.
struct fusion *fuse_graph(struct graph *graph, const struct target *target, bool unfused)
{
    struct fusion *fusion = arena_new(graph->arena, struct fusion, 1);
    *fusion = (struct fusion){graph, target, unfused, .indices = index_context(graph->arena)};
    assign_placements(fusion);
    make_kernels(fusion, false);
    inline_cheap_kernels(fusion);
    make_kernels(fusion, true);
    return fusion;
}
