// Copies each block into a graph of its own, and lists the instructions between them.
#include "graph/build.h"
#include "graph/flow/blocks.h"

#include <stdlib.h>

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

static void give_outputs_variables(struct cutter *cutter)
{
    struct graph *graph = cutter->graph;
    cutter->flow->variables = graph->inputs.count;
    list_each (output, &graph->outputs) {
        struct variable *variable = new_variable(graph);
        number_of(cutter, variable);
        list_push(cutter->arena, &cutter->control->top.end.tensors,
                  (struct assignment){.variable = variable, .node = output->node});
    }
}

static void cut(struct graph *graph)
{
    struct arena scratch = {0};
    note_nodes(graph);
    struct cutter cutter = {graph, &scratch, graph->control,
                            .flow = arena_new(graph->arena, struct flow, 1)};
    give_outputs_variables(&cutter);
    assign_blocks(&cutter);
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
