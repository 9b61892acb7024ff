#include "ops/lower.h"

#include "base/text.h"
#include "graph/fold.h"
#include "graph/scalar.h"
#include "ops/call.h"
#include "ops/constant.h"
#include "ops/fields.h"
#include "ops/formula.h"
#include "ops/input_shapes.h"
#include "ops/state.h"
#include "ops/survey.h"
#include "ops/ties.h"
#include "proto/decode.h"

// Lowering goes on past what is unsupported, to find the rest; what depends on it is skipped.
struct lowering {
    const struct lower_request *request;
    struct document document;
    struct graph *graph;
    struct unsupported unsupported;
};

static struct node *as_literal(struct graph *graph, struct node *node)
{
    const void *data = fold_value(graph, node);
    if (!data)
        return NULL;
    struct node *literal = ir_literal(graph, node->dtype, scalar_load(data, node->dtype, 0));
    return ir_reshape(graph, literal, node->shape);
}

// Kernels may hold a single element as a literal, unless it comes from weights.
static bool define_value(struct graph *graph, struct value *value, struct node *node)
{
    if (node->primitive == PRIM_WEIGHT) {
        value->weight = node;
        value->has_weights |= node_count(node) > 1;
    }
    bool is_scalar = node->is_constant && node_count(node) == 1 && !value->has_weights;
    value->node = is_scalar ? as_literal(graph, node) : node;
    return value->node;
}

static bool lower_input(struct lowering *lowering, struct value *input)
{
    struct graph *graph = lowering->graph;
    enum dtype dtype;
    if (!read_dtype(input->input, &dtype, graph->error))
        return false;
    struct node *node = state_input(graph, input, dtype);
    input->has_weights = true;
    if (!node || !check_tensor_limits(lowering->request, dtype, &node->shape, graph->error))
        return false;
    input->node = node;
    return true;
}

static bool lower_constant(struct lowering *lowering, struct value *constant)
{
    if (!constant->is_live)
        return true;
    struct node *node = read_tensor(lowering->graph, lowering->request, constant->constant);
    return node && define_value(lowering->graph, constant, node);
}

static bool lower_leaves(struct lowering *lowering, const value_list *values, const char *kind,
                         bool (*lower)(struct lowering *, struct value *))
{
    struct error *error = lowering->graph->error;
    list_each (value, values)
        if (!lower(lowering, *value) &&
            !unsupported_take(&lowering->unsupported, error, kind, (*value)->name))
            return fail_in(error, "%s '%.200s'", kind, (*value)->name);
    return true;
}

// False where an input is not to be had, for a reason that is reported elsewhere.
static bool bind_inputs(struct call *call)
{
    const value_list *inputs = &call->operation->inputs;
    for (int i = 0; i < inputs->count; i++) {
        const struct value *value = inputs->items[i];
        struct node *node = value ? value->node : NULL;
        if (value && (!node || (schema_input(call->schema, i)->is_read && !node->is_constant)))
            return false;
        if (value && value->weight && call->schema->row->takes_weights)
            node = value->weight;
        list_push(call->graph->arena, &call->inputs, node);
    }
    return true;
}

static bool reads_weights(const struct operation *operation)
{
    for (int i = 0; i < operation->inputs.count; i++) {
        const struct parameter *parameter = schema_input(operation->schema, i);
        const struct value *input = operation->inputs.items[i];
        if (input && input->has_weights && !parameter->is_unread && !parameter->is_read)
            return true;
    }
    return false;
}

static struct node *apply_row(struct call *call)
{
    const struct onnx_operator *row = call->schema->row;
    enum dtype declared = call->dtype;
    if (row->widens) {
        list_each (input, &call->inputs)
            *input = widened(call, *input);
        call->dtype = declared == DTYPE_F16 ? DTYPE_F32 : declared;
    }
    struct node *result = row->lower ? row->lower(call) : formula(call, row->formula, NULL, 0);
    return row->widens ? ir_cast(call->graph, result, declared) : result;
}

static bool define_outputs(struct call *call)
{
    struct error *error = call->graph->error;
    bool has_weights = reads_weights(call->operation);
    for (int i = 0; i < call->operation->outputs.count; i++) {
        struct value *value = call->operation->outputs.items[i];
        struct node *node = call->outputs[i];
        if (!value || !value->is_live)
            continue;
        if (!node)
            return fail(error, ERROR_INTERNAL, "output %d was not made", i);
        value->has_weights = has_weights;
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
                        .request = lowering->request,
                        .operation = operation,
                        .schema = operation->schema};
    if (!call.schema || !bind_inputs(&call))
        return true;
    if (!check_dtypes(call.schema, &call.inputs, &call.dtype, graph->error))
        return false;
    int room = (int)max64(operation->outputs.count, 1 + call.schema->row->more_outputs);
    call.outputs = arena_new(graph->arena, struct node *, (size_t)room);
    operation->origin.is_continuous = call.schema->row->is_continuous;
    graph->origin = &operation->origin;
    int first = graph->nodes.count;
    call.outputs[0] = apply_row(&call);
    return graph->error->code == ERROR_NONE && check_inner_constants(&call, first) &&
           define_outputs(&call);
}

static bool lower_operations(struct lowering *lowering)
{
    struct error *error = lowering->graph->error;
    list_each (operation, &lowering->document.operations)
        if (!lower_operation(lowering, *operation) &&
            !unsupported_take(&lowering->unsupported, error, "node", (*operation)->origin.name))
            return fail_at(error, *operation);
    lowering->graph->origin = NULL;
    return true;
}

static bool report_needs(struct arena *arena, const name_list *needed, struct error *error)
{
    struct text names = {.arena = arena};
    list_each (name, needed)
        text_printf(&names, "%s'%s'", names.length ? ", " : "", *name);
    return !needed->count ||
           fail(error, ERROR_NEEDS_CONSTANT,
                "a shape or setting depends on the value of input %s; give it as a constant",
                text_string(&names));
}

// After a fault in the shapes: what no shape would mend is the better thing to hear first.
static void prefer_unsupported(struct lowering *lowering)
{
    struct error error;
    list_each (input, &lowering->document.inputs)
        if (!read_dtype((*input)->input, &(enum dtype){0}, &error))
            unsupported_take(&lowering->unsupported, &error, "input", (*input)->name);
    unsupported_report(&lowering->unsupported, lowering->graph->error);
}

struct graph *lower_document(struct arena *arena, const struct lower_request *request,
                             name_list *needed, struct error *error)
{
    struct lowering lowering = {
        .request = request, .graph = graph_new(arena, error), .unsupported.by_phrase.arena = arena};
    struct document *document = &lowering.document;
    name_list names = {0};
    error->code = ERROR_NONE;
    if (!document_read(document, arena, request, error) ||
        !survey_operations(document, &lowering.unsupported, error))
        return NULL;
    if (!fix_input_shapes(arena, &document->inputs, request->shapes, &names, error)) {
        if (needed)
            *needed = names;
        prefer_unsupported(&lowering);
        return NULL;
    }
    list_each (item, &document->inputs) {
        struct value *input = *item;
        const msgpack_object *given = map_get(request->example, input->name);
        for (int axis = 0; axis < input->shape.rank; axis++) {
            if (!(input->port.open_axes >> axis & 1))
                continue;
            input->shape.dims[axis] = axis ? 32 : 1;
            if (given && given->type == MSGPACK_OBJECT_ARRAY &&
                (int)given->via.array.size == input->shape.rank)
                as_int(&given->via.array.ptr[axis], &input->shape.dims[axis]);
        }
    }
    if (!pair_state(document, request->state, error))
        return NULL;
    survey_reads(document, &lowering.unsupported, &names);
    if (!lower_leaves(&lowering, &document->inputs, "input", lower_input) ||
        !lower_leaves(&lowering, &document->constants, "constant", lower_constant) ||
        !tie_copies_of_tables(lowering.graph, document) || !lower_operations(&lowering) ||
        !unsupported_report(&lowering.unsupported, error))
        return NULL;
    if (needed)
        *needed = names;
    if (!report_needs(arena, &names, error) || !add_outputs(lowering.graph, document))
        return NULL;
    graph_sort(lowering.graph);
    return lowering.graph;
}
