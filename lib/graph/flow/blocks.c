#include "graph/flow/blocks.h"

#include "base/util.h"
#include "graph/query.h"

static int level_of_symbol(const struct symbol *symbol, const struct premises *premises)
{
    if (symbol->kind == SYMBOL_DATUM)
        return symbol->datum.premises == premises ? symbol->datum.level : 0;
    return (int)max64(level_of_size(symbol->a, premises), level_of_size(symbol->b, premises));
}

int level_of_size(struct size size, const struct premises *premises)
{
    struct polynomial *open = size.open;
    if (!size_has_data(size))
        return 0;
    if (open->level.is_known && open->level.premises == premises)
        return open->level.value;
    int level = 0;
    for (const struct monomial *term = open->terms; term < open->terms + open->count; term++)
        for (int i = 0; i < monomial_degree(term); i++)
            level = (int)max64(
                level, level_of_symbol(symbol_numbered(open->sizes, term->symbols[i]), premises));
    open->level = (struct size_level){true, premises, level};
    return level;
}

static int level_in(const struct cutter *cutter, const struct node *node, const struct scope *scope)
{
    return scope_of(cutter, first_equal(cutter, node)) == scope ? use_of(cutter, node)->level : 0;
}

// Views, and what is worked out from constants and sizes element by element.
static void weigh(const struct cutter *cutter, const struct node *node, bool *reads_tensor)
{
    reads_tensor[node->id] =
        node->primitive == PRIM_INPUT ||
        (!node->is_constant && (node->primitive == PRIM_REDUCE || node_is_root(node)));
    for (int i = 0; i < node->input_count; i++)
        reads_tensor[node->id] |= reads_tensor[node->inputs[i]->id];
    cutter->uses[node->id].is_light =
        !reads_tensor[node->id] || node_is_view(node) || node->primitive == PRIM_INPUT;
}

static void level_nodes(struct cutter *cutter, int end)
{
    for (; cutter->leveled < end; cutter->leveled++) {
        const struct node *node = cutter->graph->nodes.items[cutter->leveled];
        struct scope *scope = scope_of(cutter, node);
        const struct leaf *leaf = leaf_of(cutter, node);
        struct node_sizes sizes = node_sizes(node);
        int64_t level = leaf && leaf->event ? leaf->event->level + 1 : 0;
        for (int i = 0; i < sizes.count; i++)
            level = max64(level, level_of_size(sizes.items[i], premises_of(scope)));
        for (int i = 0; i < node->input_count; i++)
            level = max64(level, level_in(cutter, node->inputs[i], scope));
        cutter->uses[node->id].level = (int)level;
    }
}

// A branch or a loop may read anything that came before it.
static void level_events(struct cutter *cutter, struct scope *scope)
{
    list_each (item, &scope->events) {
        struct event *event = *item;
        level_nodes(cutter, event->node_count);
        event->level = event->scopes[0] ? scope->levels
                       : event->node    ? level_in(cutter, event->node, scope)
                                        : 0;
        scope->levels = (int)max64(scope->levels, event->level + 1);
        list_each (symbol, &event->data)
            (*symbol)->datum.level =
                (*symbol)->datum.premises == premises_of(scope) ? event->level + 1 : 0;
        for (int i = 0; i < 2 && event->scopes[i]; i++)
            level_events(cutter, event->scopes[i]);
    }
}

static void order_blocks(struct cutter *cutter, struct scope *scope)
{
    scope->blocks = arena_new(cutter->arena, struct block, (size_t)scope->levels + 1);
    int level = 0;
    list_each (event, &scope->events) {
        for (; (*event)->scopes[0] && level <= (*event)->level; level++)
            scope->blocks[level] = (struct block){.scope = scope, .order = cutter->blocks++};
        for (int i = 0; i < 2 && (*event)->scopes[i]; i++)
            order_blocks(cutter, (*event)->scopes[i]);
    }
    for (; level <= scope->levels; level++)
        scope->blocks[level] = (struct block){.scope = scope, .order = cutter->blocks++};
}

static void demand(struct use *use, struct block *block, bool is_shared)
{
    use->is_shared |= is_shared || (use->first && use->first != block);
    if (!use->first || block->order < use->first->order)
        use->first = block;
}

static void assign(struct cutter *cutter, struct block *block, struct assignment assignment)
{
    demand(use_of(cutter, assignment.node), block, false);
    list_push(cutter->arena, &block->outputs, assignment);
}

static struct node *before_reshapes(const struct cutter *cutter, struct node *node)
{
    while (node->primitive == PRIM_RESHAPE)
        node = node->inputs[0];
    return first_equal(cutter, node);
}

// Where it can, the value is written to the variable in the first place, and not copied there.
static void assign_at_end(struct cutter *cutter, struct scope *scope, struct assignment assignment)
{
    struct block *last = &scope->blocks[scope->levels];
    struct node *node = first_equal(cutter, assignment.node);
    const struct leaf *leaf = leaf_of(cutter, before_reshapes(cutter, node));
    struct use *use = use_of(cutter, node);
    if (!assignment.is_row && leaf && leaf->variable->scope == scope && !leaf->variable->same) {
        leaf->variable->same = assignment.variable;
    } else if (!assignment.is_row && !use->is_light && !use->variable &&
               scope_of(cutter, node) == scope) {
        use->variable = assignment.variable;
        demand(use, last, false);
    } else {
        assign(cutter, last, assignment);
    }
}

static void demand_read(struct cutter *cutter, struct block *block, struct event *event)
{
    event->node = before_reshapes(cutter, event->node);
    if (event->node->primitive == PRIM_INPUT)
        return;
    event->variable = new_variable(cutter->graph);
    assign(cutter, block, (struct assignment){.variable = event->variable, .node = event->node});
}

static void demand_for_scope(struct cutter *cutter, struct scope *scope)
{
    list_each (tensor, &scope->end.tensors)
        assign_at_end(cutter, scope, *tensor);
    list_each (item, &scope->events) {
        struct event *event = *item;
        if (event->node)
            demand_read(cutter, &scope->blocks[event->level], event);
        list_each (tensor, &event->start.tensors)
            assign(cutter, &scope->blocks[event->level], *tensor);
        for (int i = 0; i < 2 && event->scopes[i]; i++)
            demand_for_scope(cutter, event->scopes[i]);
    }
}

// What a branch or a body needs of an outer scope is computed before it starts.
static void settle_home(struct cutter *cutter, struct node *node, struct use *use)
{
    use->home = use->first;
    while (use->home->scope != scope_of(cutter, node))
        use->home = &use->home->scope->outer->blocks[use->home->scope->event->level];
    if (!use->variable && (use->is_shared || use->home != use->first))
        use->variable = new_variable(cutter->graph);
    if (use->variable)
        list_push(cutter->arena, &use->home->outputs,
                  (struct assignment){.variable = use->variable, .node = node});
}

static void spread_demands(struct cutter *cutter)
{
    for (int id = cutter->graph->nodes.count - 1; id >= 0; id--) {
        struct node *node = cutter->graph->nodes.items[id];
        struct use *use = &cutter->uses[id];
        if (use->first && !use->is_light)
            settle_home(cutter, node, use);
        for (int i = 0; use->first && i < node->input_count; i++)
            demand(use_of(cutter, node->inputs[i]), use->is_light ? use->first : use->home,
                   use->is_light && use->is_shared);
    }
}

void assign_blocks(struct cutter *cutter)
{
    struct scope *top = &cutter->control->top;
    size_t count = (size_t)cutter->graph->nodes.count;
    bool *reads_tensor = arena_new(cutter->arena, bool, count);
    cutter->uses = arena_new(cutter->arena, struct use, count);
    list_each (node, &cutter->graph->nodes)
        weigh(cutter, *node, reads_tensor);
    level_events(cutter, top);
    order_blocks(cutter, top);
    demand_for_scope(cutter, top);
    spread_demands(cutter);
}
