// Cuts a graph into blocks, and lists the instructions between them.
//
// A scope has a block for each *level*. An event follows the first block that can give it what it
// needs, so that reads which do not depend on each other share one wait for the device. A node is
// computed in the first block that needs it, and is a variable if another does too.
#include "base/util.h"
#include "graph/build.h"
#include "graph/flow/control.h"
#include "graph/flow/scope.h"

#include <stdlib.h>

struct block {
    struct scope *scope;
    int order; // in a run
    LIST(struct assignment) outputs;
};

// By node id.
struct use {
    int level;           // of the first block of its scope that could compute it
    bool is_light;       // it is made again in each block that needs it
    struct block *first; // that needs it; NULL for a dead node
    bool is_shared;      // with another
    struct block *home;  // that computes it, unless it is light
    struct variable *variable;
    struct block *copied_in;
    struct node *copy;
};

struct cutter {
    struct graph *graph;
    struct arena *arena;
    struct control *control;
    struct flow *flow;
    struct use *uses;
    int leveled, blocks; // how many nodes have a level, and how many blocks an order
};

static struct premises *premises_of(struct scope *scope)
{
    return scope->outer ? &scope->premises : NULL;
}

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

static struct scope *scope_of(const struct cutter *cutter, const struct node *node)
{
    return cutter->control->facts.items[node->id].scope;
}

static struct node *first_equal(const struct cutter *cutter, const struct node *node)
{
    return cutter->control->facts.items[node->id].first_equal;
}

static struct use *use_of(const struct cutter *cutter, const struct node *node)
{
    return &cutter->uses[first_equal(cutter, node)->id];
}

// NULL for any node but a branch's or a loop's.
static const struct leaf *leaf_of(const struct cutter *cutter, const struct node *node)
{
    return node->primitive == PRIM_INPUT && node->input_index < 0
               ? &cutter->control->leaves.items[-1 - node->input_index]
               : NULL;
}

static int level_in(const struct cutter *cutter, const struct node *node, const struct scope *scope)
{
    return scope_of(cutter, first_equal(cutter, node)) == scope ? use_of(cutter, node)->level : 0;
}

static bool is_view(const struct node *node)
{
    return node->primitive == PRIM_RESHAPE || node->primitive == PRIM_STRIDED;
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
        !reads_tensor[node->id] || is_view(node) || node->primitive == PRIM_INPUT;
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

static int number_of(struct cutter *cutter, struct variable *variable)
{
    while (variable->same)
        variable = variable->same;
    if (variable->number < 0)
        variable->number = cutter->flow->variables++;
    return variable->number;
}

static int variable_holding(struct cutter *cutter, const struct node *node)
{
    const struct leaf *leaf = leaf_of(cutter, node);
    if (node->primitive == PRIM_INPUT && !leaf)
        return node->input_index;
    return number_of(cutter, leaf ? leaf->variable : use_of(cutter, node)->variable);
}

static bool is_imported(const struct cutter *cutter, const struct node *node,
                        const struct block *block)
{
    const struct use *use = use_of(cutter, node);
    return node->primitive == PRIM_INPUT || (!use->is_light && use->home != block);
}

static int by_id(const void *a, const void *b)
{
    return (*(struct node *const *)a)->id - (*(struct node *const *)b)->id;
}

static void add_member(struct cutter *cutter, struct block *block, node_list *members,
                       const struct node *node)
{
    if (use_of(cutter, node)->copied_in != block)
        list_push(cutter->arena, members, first_equal(cutter, node));
    use_of(cutter, node)->copied_in = block;
}

static node_list members_of(struct cutter *cutter, struct block *block)
{
    node_list members = {0};
    list_each (output, &block->outputs)
        add_member(cutter, block, &members, output->node);
    for (int next = 0; next < members.count; next++) {
        const struct node *node = members.items[next];
        for (int i = 0; !is_imported(cutter, node, block) && i < node->input_count; i++)
            add_member(cutter, block, &members, node->inputs[i]);
    }
    if (members.count)
        qsort(members.items, (size_t)members.count, sizeof(struct node *), by_id);
    return members;
}

const char *flow_variable_name(const struct graph *graph, int number)
{
    int output = number - graph->inputs.count;
    if (output < graph->outputs.count)
        return (output < 0 ? graph->inputs.items[number] : graph->outputs.items[output]).name;
    return arena_printf(graph->arena, "v%d", output - graph->outputs.count + 1);
}

static struct node *import(struct cutter *cutter, struct flow_step *step, const struct node *node)
{
    struct graph *graph = step->block;
    struct block_port slot = {variable_holding(cutter, node), SIZE(0)};
    struct node *input = ir_node(graph, PRIM_INPUT, node->dtype, node->shape, NULL, 0);
    input->input_index = graph->inputs.count;
    list_push(
        graph->arena, &graph->inputs,
        (struct port){.name = flow_variable_name(cutter->graph, slot.variable), .node = input});
    list_push(graph->arena, &step->inputs, slot);
    return input;
}

static struct node *copy_into(struct cutter *cutter, struct graph *graph, const struct node *node)
{
    struct node **inputs = arena_new(cutter->arena, struct node *, (size_t)node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = use_of(cutter, node->inputs[i])->copy;
    struct node *copy = ir_clone(graph, node, inputs);
    copy->data = node->data;
    return copy;
}

static int add_step(struct cutter *cutter, struct scope *scope, struct flow_step step)
{
    step.premises = premises_of(scope);
    list_push(cutter->graph->arena, &cutter->flow->steps, step);
    return cutter->flow->steps.count - 1;
}

static void export(struct cutter *cutter, struct block *block, struct flow_step *step,
                   const struct assignment *output)
{
    struct node *node = use_of(cutter, output->node)->copy;
    struct block_port slot = {number_of(cutter, output->variable), output->offset};
    struct size bytes = size_mul(node_count(node), (int64_t)dtype_size(node->dtype));
    add_step(cutter, block->scope,
             (struct flow_step){{OP_PLACE, slot.variable, .keeps = output->is_row},
                                .value = output->is_row ? output->bytes : bytes,
                                .text = node->origin ? node->origin->name : NULL});
    graph_add_output(step->block, flow_variable_name(cutter->graph, slot.variable), node);
    list_push(cutter->graph->arena, &step->outputs, slot);
}

static void add_block(struct cutter *cutter, struct block *block)
{
    if (!block->outputs.count)
        return;
    struct flow_step step = {{.op = OP_LAUNCH},
                             .block = graph_new(cutter->graph->arena, cutter->graph->error)};
    step.block->sizes = cutter->graph->sizes;
    node_list members = members_of(cutter, block);
    list_each (node, &members)
        use_of(cutter, *node)->copy = is_imported(cutter, *node, block)
                                          ? import(cutter, &step, *node)
                                          : copy_into(cutter, step.block, *node);
    list_each (output, &block->outputs)
        export(cutter, block, &step, output);
    graph_sort(step.block);
    add_step(cutter, block->scope, step);
}

static int next_step(const struct cutter *cutter)
{
    return cutter->flow->steps.count;
}

static void add_registers(struct cutter *cutter, const struct event *event)
{
    list_each (symbol, &event->data) {
        (*symbol)->datum.place = cutter->flow->registers.count;
        list_push(cutter->graph->arena, &cutter->flow->registers,
                  (struct flow_register){*symbol, next_step(cutter) + 1, INT32_MAX});
    }
}

static void add_scope(struct cutter *cutter, struct scope *scope);

static void add_branch(struct cutter *cutter, struct scope *scope, const struct event *event,
                       const char *name)
{
    int test = add_step(cutter, scope,
                        (struct flow_step){{.op = OP_SKIP}, .value = event->test, .text = name});
    add_scope(cutter, event->scopes[0]);
    int skip = add_step(cutter, scope, (struct flow_step){.instruction = {.op = OP_SKIP}});
    add_scope(cutter, event->scopes[1]);
    cutter->flow->steps.items[test].instruction.first = skip + 1;
    cutter->flow->steps.items[skip].instruction.first = next_step(cutter);
    list_each (symbol, &event->data)
        cutter->flow->registers.items[(*symbol)->datum.place].first = next_step(cutter);
}

static void add_loop(struct cutter *cutter, struct scope *scope, const struct event *event,
                     const char *name)
{
    add_step(cutter, scope, (struct flow_step){{.op = OP_SIZES}, .settings = event->start.sizes});
    int test = add_step(cutter, scope,
                        (struct flow_step){{.op = OP_SKIP}, .value = event->test, .text = name});
    add_scope(cutter, event->scopes[0]);
    list_each (swap, &event->swaps)
        add_step(cutter, scope,
                 (struct flow_step){.instruction = {OP_SWAP, number_of(cutter, swap->a),
                                                    .first = number_of(cutter, swap->b)}});
    add_step(cutter, scope,
             (struct flow_step){{OP_REPEAT, .first = test, .is_limited = event->is_limited},
                                .text = name});
    cutter->flow->steps.items[test].instruction.first = next_step(cutter);
}

static void add_event(struct cutter *cutter, struct scope *scope, const struct event *event)
{
    const char *name = event->origin ? event->origin->name : "";
    struct instruction instruction = {OP_DRAW, .first = cutter->flow->registers.count,
                                      .count = event->data.count, .is_seeded = event->is_seeded};
    add_registers(cutter, event);
    if (event->scopes[0]) {
        (event->kind == EVENT_LOOP ? add_loop : add_branch)(cutter, scope, event, name);
        return;
    }
    if (event->node) {
        instruction.op = OP_READ;
        instruction.dtype = event->node->dtype;
        instruction.variable = event->variable ? number_of(cutter, event->variable)
                                               : variable_holding(cutter, event->node);
    }
    add_step(cutter, scope, (struct flow_step){instruction, .text = name});
}

static void add_level(struct cutter *cutter, struct scope *scope, int level)
{
    if (scope->outer || level > 0)
        add_step(cutter, scope,
                 (struct flow_step){
                     {.op = scope->outer || level < scope->levels ? OP_SIZES : OP_OUTPUTS},
                     .checks = true,
                     .level = level});
    add_block(cutter, &scope->blocks[level]);
    for (int kind = EVENT_READ; kind <= EVENT_LOOP; kind++)
        list_each (event, &scope->events)
            if ((*event)->level == level && (int)(*event)->kind == kind)
                add_event(cutter, scope, *event);
}

static void add_scope(struct cutter *cutter, struct scope *scope)
{
    for (int level = 0; level <= scope->levels; level++)
        add_level(cutter, scope, level);
    const struct error *failure = scope->failure;
    if (failure)
        add_step(cutter, scope,
                 (struct flow_step){
                     {OP_FAIL, .first = (int)failure->code},
                     .text = arena_printf(cutter->graph->arena, "node '%.200s' (%.100s): %s",
                                          scope->event->origin->name, scope->event->origin->op,
                                          failure->message)});
    else if (scope->end.sizes.count)
        add_step(cutter, scope, (struct flow_step){{.op = OP_SIZES}, .settings = scope->end.sizes});
    list_each (held, &cutter->flow->registers)
        if (held->symbol->datum.premises == premises_of(scope))
            held->end = next_step(cutter);
}

static void demand_outputs(struct cutter *cutter)
{
    struct graph *graph = cutter->graph;
    cutter->flow->variables = graph->inputs.count;
    list_each (output, &graph->outputs) {
        struct variable *variable = new_variable(graph);
        number_of(cutter, variable);
        list_push(cutter->arena, &cutter->control->top.end.tensors,
                  (struct assignment){.variable = variable, .node = output->node});
    }
    demand_for_scope(cutter, &cutter->control->top);
}

static void cut(struct graph *graph)
{
    struct arena scratch = {0};
    note_nodes(graph);
    size_t count = (size_t)graph->nodes.count;
    struct cutter cutter = {graph, &scratch, graph->control,
                            arena_new(graph->arena, struct flow, 1),
                            .uses = arena_new(&scratch, struct use, count)};
    bool *reads_tensor = arena_new(&scratch, bool, count);
    list_each (node, &graph->nodes)
        weigh(&cutter, *node, reads_tensor);
    level_events(&cutter, &cutter.control->top);
    order_blocks(&cutter, &cutter.control->top);
    demand_outputs(&cutter);
    spread_demands(&cutter);
    add_scope(&cutter, &cutter.control->top);
    graph->flow = cutter.flow;
    arena_free(&scratch);
}

void graph_finish(struct graph *graph)
{
    if (graph->control && graph->control->top.events.count) {
        cut(graph);
        list_each (output, &graph->outputs)
            output->node =
                ir_node(graph, PRIM_HOLE, output->node->dtype, output->node->shape, NULL, 0);
    }
    graph->control = NULL;
    graph_sort(graph);
}
