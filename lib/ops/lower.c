#include "ops/lower.h"

#include "base/text.h"
#include "graph/flow/control.h"
#include "graph/flow/flow.h"
#include "graph/sizes/classes.h"
#include "graph/sizes/conditions.h"
#include "ops/call.h"
#include "ops/constant.h"
#include "ops/dimensions.h"
#include "ops/fields.h"
#include "ops/input_shapes.h"
#include "ops/operations.h"
#include "ops/reads.h"
#include "ops/state.h"
#include "ops/survey.h"
#include "ops/ties.h"

// Of passes over the operations, each of which learns of one equality; and of guessed examples.
enum { MOST_PASSES = 300, MOST_GUESSES = 16 };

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

// A setting may come from a branch or a loop, and from no input's elements.
static bool report_lacks(struct lowering *lowering, const name_list *needed)
{
    struct graph *graph = lowering->graph;
    const struct operation *unread = lowering->unread;
    if (unread && !needed->count && !lowering->unsupported.list.count) {
        fail(graph->error, ERROR_UNSUPPORTED, "%s with a setting that is computed at run time",
             unread->origin.op);
        unsupported_take_node(&lowering->unsupported, graph->error, &unread->origin);
    }
    return unsupported_report(&lowering->unsupported, graph->error) &&
           report_needs(graph->arena, needed, graph->error);
}

static bool lower_once(struct lowering *lowering, const name_list *needed)
{
    struct graph *graph = lowering->graph;
    graph->nodes.count = lowering->first_node;
    graph->inputs.count = graph->outputs.count = 0;
    graph->origin = NULL;
    graph->error->code = ERROR_NONE;
    lowering->failed = NULL;
    lowering->unread = NULL;
    control_start_again(graph);
    if (graph->sizes) {
        start_again(graph->sizes);
        decide_ranges(graph->sizes);
    }
    bool is_lowered = lower_leaves(lowering, &lowering->document.inputs, "input", lower_input) &&
                      lower_operations(lowering, &lowering->document.operations);
    graph->origin = NULL;
    return is_lowered && !is_outdated(graph) && report_lacks(lowering, needed) &&
           add_outputs(graph, &lowering->document);
}

static bool lower_at_example(struct lowering *lowering, const name_list *needed)
{
    struct graph *graph = lowering->graph;
    graph->sizes = open_dimensions(graph->arena, &lowering->document);
    graph->control = NULL;
    read_measured(graph, lowering->request->example);
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        bool is_lowered = lower_once(lowering, needed);
        if (graph->sizes && graph->sizes->is_too_large)
            return fail(graph->error, ERROR_LIMIT_EXCEEDED, "a size is too large");
        if (!is_outdated(graph))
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

// No guess suited the graph, and its caller may know better.
static bool asks_for_sizes(struct lowering *lowering, name_list *needed)
{
    struct graph *graph = lowering->graph;
    if (!may_be_the_sizes(lowering) || !graph->sizes->doubts.count)
        return false;
    const struct symbol *guessed = newest_datum(graph->sizes->doubts.items[0].size);
    if (guessed->datum.is_measured)
        return false;
    *needed = inputs_that_set_sizes(graph->arena, &lowering->document);
    if (report_needs(graph->arena, needed, graph->error))
        fail_in(graph->error, "no value that was tried suits %s, which depends on data",
                guessed->datum.name);
    return true;
}

static bool lower_all(struct lowering *lowering, name_list *needed)
{
    const struct lower_request *request = lowering->request;
    struct document *document = &lowering->document;
    struct graph *graph = lowering->graph;
    if (!document_read(document, graph->arena, request, graph->error) ||
        !survey_operations(document, &lowering->unsupported, graph->error))
        return false;
    if (!fix_input_shapes(graph->arena, &document->inputs, request->shapes, needed, graph->error))
        return false;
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
        if (asks_for_sizes(lowering, needed))
            return false;
        if (graph->error->code != ERROR_NEEDS_CONSTANT)
            *needed = (name_list){0};
        if (may_be_the_sizes(lowering))
            blame_example(lowering, needed);
        return false;
    }
    return true;
}

static bool is_listed(const name_list *names, const struct value *input)
{
    list_each (name, names)
        if (*name == input->name)
            return true;
    return false;
}

// Where only the sizes may be wrong, no node is to blame.
static obstacle_list find_obstacles(struct lowering *lowering, const name_list *needed)
{
    struct arena *arena = lowering->graph->arena;
    const struct error *error = lowering->graph->error;
    obstacle_list obstacles = unsupported_obstacles(&lowering->unsupported);
    list_each (input, &lowering->document.inputs)
        if ((*input)->reader && error->code != ERROR_INVALID_GRAPH && is_listed(needed, *input))
            list_push(arena, &obstacles,
                      (struct obstacle){&(*input)->reader->origin,
                                        arena_printf(arena, "%s with a setting from input '%.200s'",
                                                     (*input)->reader->origin.op, (*input)->name)});
    if (!obstacles.count && lowering->failed && !needed->count)
        list_push(arena, &obstacles,
                  (struct obstacle){&lowering->failed->origin,
                                    arena_printf(arena, "%s", error->message)});
    return obstacles;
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
    if (!is_lowered && request->obstacles)
        *request->obstacles = find_obstacles(&lowering, &names);
    if (!is_lowered)
        return NULL;
    graph_finish(lowering.graph);
    return lowering.graph;
}

struct graph *lower_document(struct arena *arena, const struct lower_request *request,
                             name_list *needed, struct error *error)
{
    return lower_or_refuse(arena, request, needed, &(struct sizes *){NULL}, error);
}
