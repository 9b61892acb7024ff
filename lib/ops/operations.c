#include "ops/operations.h"

#include "graph/flow/control.h"
#include "graph/fold.h"
#include "graph/query.h"
#include "graph/scalar.h"
#include "graph/sizes/data.h"
#include "graph/sizes/guesses.h"
#include "ops/call.h"
#include "ops/constant.h"
#include "ops/formula.h"
#include "ops/size_values.h"

#include <string.h>

static struct node *as_literal(struct graph *graph, struct node *node)
{
    const void *data = fold_value(graph, node);
    if (!data)
        return NULL;
    struct node *literal = ir_literal(graph, node->dtype, scalar_load(data, node->dtype, 0));
    return ir_reshape(graph, literal, node->shape);
}

// Kernels may hold a single element as a literal, unless it comes from weights.
bool define_value(struct graph *graph, struct value *value, struct node *node)
{
    if (node->primitive == PRIM_WEIGHT || (value->narrow && node->is_constant)) {
        value->weight = node;
        value->has_weights |= !size_is(node_count(node), 1);
    }
    if (!node->is_constant && !value->has_inputs && !(node = as_joined_sizes(graph, node)))
        return false;
    bool is_scalar = node->is_constant && size_is(node_count(node), 1) && !value->has_weights;
    value->node = is_scalar ? as_literal(graph, node) : node;
    return value->node;
}

// A dynamically quantised model multiplies each measured scale by its weights' own.
static bool takes_weights(const struct operation *operation)
{
    list_each (input, &operation->inputs)
        if (*input && (*input)->producer &&
            strcmp((*input)->producer->origin.op, "DynamicQuantizeLinear") == 0)
            return true;
    return operation->schema->row->takes_weights;
}

// False where an input is not to be had, for a reason that is reported elsewhere.
static bool bind_inputs(struct call *call)
{
    const value_list *inputs = &call->operation->inputs;
    for (int i = 0; i < inputs->count; i++) {
        const struct value *value = inputs->items[i];
        struct node *node = value ? value->node : NULL;
        if (value && !node)
            return false;
        if (value && schema_input(call->schema, i)->is_read && !node->is_constant &&
            value->has_inputs) {
            call->lowering->unread = call->operation;
            return false;
        }
        if (value && value->weight && takes_weights(call->operation))
            node = value->weight;
        list_push(call->graph->arena, &call->inputs, node);
    }
    list_each (capture, &call->operation->captures)
        if (!(*capture)->node)
            return false;
    return true;
}

static void pass_on_dependence(const struct operation *operation, struct value *output)
{
    output->has_weights = output->has_inputs = false;
    for (int i = 0; i < operation->inputs.count; i++) {
        const struct parameter *parameter = schema_input(operation->schema, i);
        const struct value *input = operation->inputs.items[i];
        if (input && !parameter->is_unread && !parameter->is_read) {
            output->has_weights |= input->has_weights && !parameter->is_size;
            output->has_inputs |= input->has_inputs;
        }
    }
}

// For what enters or leaves a subgraph. A constant keeps the form that it has.
static void trace_dependence(const struct graph *graph, const struct node *node,
                             struct value *value)
{
    value->has_inputs = !node->is_constant && node_is_from_data(graph, node);
    value->has_weights = !node_literal(node);
}

// Only Identity passes a placeholder on.
static void require_inputs(const struct operation *operation)
{
    bool passes = strcmp(operation->origin.op, "Identity") == 0;
    list_each (input, &operation->inputs) {
        if (passes)
            operation->outputs.items[0]->is_absent = (*input)->is_absent;
        else if (*input)
            require_presence((*input)->is_absent);
    }
}

static struct node *apply_row(struct call *call, const struct onnx_operator *row)
{
    enum dtype declared = call->dtype;
    if (row->widens) {
        list_each (input, &call->inputs)
            *input = widened(call, *input);
        call->dtype = declared == DTYPE_F16 ? DTYPE_F32 : declared;
    }
    struct node *result = row->lower ? row->lower(call) : formula(call, row->formula, NULL, 0);
    return row->widens ? ir_cast(call->graph, result, declared) : result;
}

struct node *call_operator(struct call *call, const char *name, int opset, struct node **inputs,
                           int count)
{
    if (call->graph->error->code != ERROR_NONE)
        return NULL;
    const struct onnx_operator *row = find_operator(name);
    struct schema schema = *call->schema;
    schema.opset = opset;
    schema.inputs = schema_parse(call->graph->arena, row, opset)->inputs;
    struct call inner = *call;
    inner.schema = &schema;
    inner.inputs = (node_list){0};
    for (int i = 0; i < count; i++) {
        list_push(call->graph->arena, &inner.inputs, inputs[i]);
        if (inputs[i] && !*schema_input(&schema, i)->type)
            inner.dtype = inputs[i]->dtype;
    }
    struct node *result = apply_row(&inner, row);
    call->is_skipped = inner.is_skipped;
    return result;
}

static bool define_outputs(struct call *call)
{
    struct error *error = call->graph->error;
    for (int i = 0; i < call->operation->outputs.count; i++) {
        struct value *value = call->operation->outputs.items[i];
        struct node *node = call->outputs[i];
        if (!value || !value->is_live)
            continue;
        if (!node)
            return fail(error, ERROR_INTERNAL, "output %d was not made", i);
        if (call->operation->subgraphs.count)
            trace_dependence(call->graph, node, value);
        else
            pass_on_dependence(call->operation, value);
        if (!check_tensor_limits(call->request, node->dtype, &node->shape, error) ||
            !define_value(call->graph, value, node))
            return false;
        value->node->ends_operator = true;
    }
    return true;
}

// An operator's inner steps can be far larger than its result. The host will hold those on
// constants; the others count against the device's memory, if they are stored at all.
static bool check_inner_constants(const struct call *call, int first)
{
    const struct graph *graph = call->graph;
    for (int id = first; id < graph->nodes.count; id++) {
        const struct node *node = graph->nodes.items[id];
        if (node->is_constant && node->primitive != PRIM_STRIDED &&
            !check_tensor_bytes(call->request, node->dtype, &node->shape, graph->error))
            return false;
    }
    return true;
}

static bool lower_operation(struct lowering *lowering, struct operation *operation)
{
    struct graph *graph = lowering->graph;
    struct call call = {.graph = graph,
                        .lowering = lowering,
                        .request = lowering->request,
                        .operation = operation,
                        .schema = operation->schema};
    if (!call.schema || !bind_inputs(&call))
        return true;
    if (!check_dtypes(call.schema, &call.inputs, &call.dtype, graph->error))
        return false;
    require_inputs(operation);
    int room = (int)max64(operation->outputs.count, 1 + call.schema->row->more_outputs);
    call.outputs = arena_new(graph->arena, struct node *, (size_t)room);
    operation->origin.is_continuous = call.schema->row->is_continuous;
    graph->origin = &operation->origin;
    int first = graph->nodes.count;
    call.outputs[0] = apply_row(&call, call.schema->row);
    return graph->error->code == ERROR_NONE && !is_stale(graph) && !call.is_skipped &&
           check_inner_constants(&call, first) && define_outputs(&call);
}

static void forget_outputs(const struct operation *operation)
{
    list_each (output, &operation->outputs)
        if (*output)
            (*output)->node = (*output)->weight = NULL;
}

// An operator that cannot leave an empty extent open can take it as the literal 0.
static bool fix_empty_extents(const struct graph *graph, const struct operation *operation)
{
    list_each (input, &operation->inputs)
        for (int axis = 0; *input && (*input)->node && axis < (*input)->node->shape.rank; axis++) {
            struct size extent = (*input)->node->shape.dims[axis];
            if (size_has_data(extent) && size_example(extent) == 0 &&
                newest_datum(extent)->datum.is_measured)
                decide_equal(extent, 0);
        }
    return is_outdated(graph);
}

// As where a guess is too small for a window, which would make a plan for nothing.
static bool has_empty_output(const struct operation *operation)
{
    list_each (output, &operation->outputs)
        if (*output && (*output)->node && size_is(node_count((*output)->node), 0))
            return true;
    return false;
}

// A failure may be a guess's fault, and an outdated pass only looks for more to mend.
static bool goes_past_failure(struct lowering *lowering, struct operation *operation)
{
    struct graph *graph = lowering->graph;
    forget_outputs(operation);
    if (unsupported_take_node(&lowering->unsupported, graph->error, &operation->origin))
        operation->schema = NULL;
    else if (graph->error->code != ERROR_NONE && graph->sizes &&
             (mend_guesses(graph->sizes) || fix_empty_extents(graph, operation)))
        graph->error->code = ERROR_NONE;
    return graph->error->code == ERROR_NONE;
}

bool lower_operations(struct lowering *lowering, const operation_list *operations)
{
    struct graph *graph = lowering->graph;
    list_each (item, operations) {
        struct operation *operation = *item;
        forget_outputs(operation);
        lowering->earlier_nonzeros = graph->sizes ? graph->sizes->nonzeros.count : 0;
        if (graph->sizes)
            graph->sizes->doubts.count = 0;
        bool is_lowered = lower_operation(lowering, operation);
        if (is_stale(graph))
            return false;
        if (is_lowered && graph->sizes && has_empty_output(operation))
            improve_guess(graph->sizes);
        bool goes_on = is_lowered || goes_past_failure(lowering, operation);
        lowering->failed = goes_on ? NULL : operation;
        if (!goes_on)
            return fail_at(graph->error, operation);
    }
    return true;
}

bool call_subgraph(struct call *call, const struct subgraph *subgraph, struct node *const *inputs)
{
    struct graph *graph = call->graph;
    for (int i = 0; i < subgraph->inputs.count; i++) {
        struct value *input = subgraph->inputs.items[i];
        trace_dependence(graph, inputs[i], input);
        input->weight = NULL;
        if (!define_value(graph, input, inputs[i]))
            return false;
    }
    bool is_lowered = lower_operations(call->lowering, &subgraph->operations);
    graph->origin = &call->operation->origin;
    list_each (output, &subgraph->outputs)
        is_lowered = is_lowered && (*output)->node;
    return is_lowered;
}
