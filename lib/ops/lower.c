#include "ops/lower.h"

#include "base/text.h"
#include "graph/fold.h"
#include "graph/scalar.h"
#include "graph/sizes/classes.h"
#include "graph/sizes/conditions.h"
#include "ops/call.h"
#include "ops/constant.h"
#include "ops/dimensions.h"
#include "ops/fields.h"
#include "ops/formula.h"
#include "ops/input_shapes.h"
#include "ops/reads.h"
#include "ops/size_values.h"
#include "ops/state.h"
#include "ops/survey.h"
#include "ops/ties.h"

// Lowering goes on past what is unsupported, to find the rest; what depends on it is skipped.
struct lowering {
    const struct lower_request *request;
    struct document document;
    struct graph *graph;
    struct unsupported unsupported;
    int first_node; // after the constants'
    const struct operation *failed;
    int earlier_nonzeros; // the conditions of that kind before that operation's own
};

// Of passes over the operations, each of which learns of one equality; and of guessed examples.
enum { MOST_PASSES = 300, MOST_GUESSES = 16 };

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
        value->has_weights |= !size_is(node_count(node), 1);
    }
    if (!node->is_constant && !value->has_inputs && !(node = as_joined_sizes(graph, node)))
        return false;
    bool is_scalar = node->is_constant && size_is(node_count(node), 1) && !value->has_weights;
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
    input->has_weights = input->has_inputs = true;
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
        if (value && (!node || (schema_input(call->schema, i)->is_read && !node->is_constant &&
                                value->has_inputs)))
            return false;
        if (value && value->weight && call->schema->row->takes_weights)
            node = value->weight;
        list_push(call->graph->arena, &call->inputs, node);
    }
    return true;
}

static void pass_on_dependence(const struct operation *operation, struct value *output)
{
    output->has_weights = output->has_inputs = false;
    for (int i = 0; i < operation->inputs.count; i++) {
        const struct parameter *parameter = schema_input(operation->schema, i);
        const struct value *input = operation->inputs.items[i];
        if (input && !parameter->is_unread && !parameter->is_read) {
            output->has_weights |= input->has_weights;
            output->has_inputs |= input->has_inputs;
        }
    }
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
    for (int i = 0; i < call->operation->outputs.count; i++) {
        struct value *value = call->operation->outputs.items[i];
        struct node *node = call->outputs[i];
        if (!value || !value->is_live)
            continue;
        if (!node)
            return fail(error, ERROR_INTERNAL, "output %d was not made", i);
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

static bool is_stale(const struct graph *graph)
{
    return graph->sizes && graph->sizes->is_stale;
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
    return graph->error->code == ERROR_NONE && !is_stale(graph) &&
           check_inner_constants(&call, first) && define_outputs(&call);
}

static bool lower_operations(struct lowering *lowering)
{
    struct graph *graph = lowering->graph;
    list_each (item, &lowering->document.operations) {
        struct operation *operation = *item;
        list_each (output, &operation->outputs)
            if (*output)
                (*output)->node = (*output)->weight = NULL;
        lowering->earlier_nonzeros = graph->sizes ? graph->sizes->nonzeros.count : 0;
        bool is_lowered = lower_operation(lowering, operation);
        if (is_stale(graph))
            return false;
        if (is_lowered)
            continue;
        if (!unsupported_take(&lowering->unsupported, graph->error, "node",
                              operation->origin.name)) {
            lowering->failed = operation;
            return fail_at(graph->error, operation);
        }
        operation->schema = NULL;
    }
    graph->origin = NULL;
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

static bool lower_once(struct lowering *lowering, const name_list *needed)
{
    struct graph *graph = lowering->graph;
    graph->nodes.count = lowering->first_node;
    graph->inputs.count = graph->outputs.count = 0;
    graph->origin = NULL;
    graph->error->code = ERROR_NONE;
    lowering->failed = NULL;
    if (graph->sizes) {
        start_again(graph->sizes);
        decide_ranges(graph->sizes);
    }
    return lower_leaves(lowering, &lowering->document.inputs, "input", lower_input) &&
           lower_operations(lowering) && unsupported_report(&lowering->unsupported, graph->error) &&
           report_needs(graph->arena, needed, graph->error) &&
           add_outputs(graph, &lowering->document) && !is_stale(graph);
}

static bool lower_at_example(struct lowering *lowering, const name_list *needed)
{
    struct graph *graph = lowering->graph;
    graph->sizes = open_dimensions(graph->arena, &lowering->document);
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        bool is_lowered = lower_once(lowering, needed);
        if (graph->sizes && graph->sizes->is_too_large)
            return fail(graph->error, ERROR_LIMIT_EXCEEDED, "a size is too large");
        if (!is_stale(graph))
            return is_lowered;
    }
    return fail(graph->error, ERROR_LIMIT_EXCEEDED,
                "the graph relates its open dimensions in over %d ways; give them names, or fix "
                "them in 'shapes'",
                MOST_PASSES);
}

static bool may_be_the_sizes(const struct lowering *lowering)
{
    enum error_code code = lowering->graph->error->code;
    return lowering->graph->sizes && (code == ERROR_INVALID_GRAPH || code == ERROR_LIMIT_EXCEEDED);
}

static bool guess_again(const struct lowering *lowering)
{
    const struct sizes *sizes = lowering->graph->sizes;
    return !lowering->request->example && may_be_the_sizes(lowering) && lowering->failed &&
           lowering->earlier_nonzeros < sizes->nonzeros.count &&
           mend_example(&lowering->document, sizes->nonzeros.items[lowering->earlier_nonzeros]);
}

static void blame_example(struct lowering *lowering, name_list *needed)
{
    struct graph *graph = lowering->graph;
    const char *example = describe_example(graph->arena, &lowering->document, lowering->failed);
    if (!*example)
        return;
    if (lowering->request->example) {
        fail_in(graph->error, "with input %s", example);
        return;
    }
    *needed = (name_list){0};
    list_each (input, &lowering->document.inputs)
        if ((*input)->port.open_axes)
            list_push(graph->arena, needed, (*input)->name);
    graph->error->code = ERROR_INVALID_GRAPH;
    fail_in(graph->error,
            "no sizes that were tried suit the open dimensions; give the inputs' shapes in "
            "'example' or 'shapes', or with --shape. With input %s",
            example);
}

static bool lower_all(struct lowering *lowering, name_list *needed)
{
    const struct lower_request *request = lowering->request;
    struct document *document = &lowering->document;
    struct graph *graph = lowering->graph;
    if (!document_read(document, graph->arena, request, graph->error) ||
        !survey_operations(document, &lowering->unsupported, graph->error))
        return false;
    if (!fix_input_shapes(graph->arena, &document->inputs, request->shapes, needed, graph->error)) {
        prefer_unsupported(lowering);
        return false;
    }
    if (!pair_state(document, request->state, graph->error) ||
        !read_example(document, request->example, graph->error))
        return false;
    survey_reads(document, &lowering->unsupported, needed);
    if (!lower_leaves(lowering, &document->constants, "constant", lower_constant) ||
        !tie_copies_of_tables(graph, document))
        return false;
    lowering->first_node = graph->nodes.count;
    for (int guess = 1; !lower_at_example(lowering, needed); guess++) {
        if (guess < MOST_GUESSES && guess_again(lowering))
            continue;
        if (graph->error->code != ERROR_NEEDS_CONSTANT)
            *needed = (name_list){0};
        if (may_be_the_sizes(lowering))
            blame_example(lowering, needed);
        return false;
    }
    return true;
}

struct graph *lower_or_refuse(struct arena *arena, const struct lower_request *request,
                              name_list *needed, struct sizes **refused, struct error *error)
{
    struct lowering lowering = {
        .request = request, .graph = graph_new(arena, error), .unsupported.by_phrase.arena = arena};
    name_list names = {0};
    error->code = ERROR_NONE;
    bool is_lowered = lower_all(&lowering, &names);
    if (needed)
        *needed = names;
    *refused = may_be_the_sizes(&lowering) ? lowering.graph->sizes : NULL;
    if (!is_lowered)
        return NULL;
    graph_sort(lowering.graph);
    return lowering.graph;
}

struct graph *lower_document(struct arena *arena, const struct lower_request *request,
                             name_list *needed, struct error *error)
{
    return lower_or_refuse(arena, request, needed, &(struct sizes *){NULL}, error);
}
