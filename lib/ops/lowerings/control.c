// If, Loop and Scan.
#include "ops/lowerings.h"

#include "graph/flow/control.h"
#include "ops/size_values.h"

static const struct subgraph *checked_subgraph(struct call *call, const char *name, int inputs)
{
    const struct subgraph *subgraph = find_subgraph(call->operation, name);
    if (!subgraph)
        refuse(call->graph, "'%s' must be a graph, with 'nodes' and 'outputs'", name);
    else if (subgraph->inputs.count != inputs)
        refuse(call->graph, "'%s' has %d inputs, and is given %d", name, subgraph->inputs.count,
               inputs);
    return subgraph && subgraph->inputs.count == inputs ? subgraph : NULL;
}

static bool check_output_count(struct call *call, const struct subgraph *subgraph, int unseen,
                               int least)
{
    int needed = unseen + (int)max64(call->operation->outputs.count, least);
    return subgraph->outputs.count >= needed ||
           refuse(call->graph, "'%s' has %d outputs, and must have %d", subgraph->attribute,
                  subgraph->outputs.count, needed);
}

// False with no error where the pass is outdated.
static bool read_scalar(struct call *call, struct node *node, const char *name, struct size *size)
{
    if (!decide_equal(node_count(node), 1))
        return refuse(call->graph, "%s must be a scalar, not of shape %s", name, SHAPE_OF(node));
    const struct size *value = scalar_size(call->graph, node);
    if (value)
        *size = *value;
    return value;
}

static bool read_condition(struct call *call, struct node *node, struct size *size)
{
    if (node->dtype != DTYPE_BOOL)
        return refuse(call->graph, "the condition must be a bool, not %s", dtype_name(node->dtype));
    return read_scalar(call, node, "the condition", size);
}

static bool build_arm(void *context, int arm, struct result *results)
{
    struct call *call = context;
    const struct subgraph *subgraph =
        checked_subgraph(call, arm ? "else_branch" : "then_branch", 0);
    if (!subgraph || !check_output_count(call, subgraph, 0, 0) ||
        !call_subgraph(call, subgraph, NULL))
        return false;
    for (int place = 0; place < call->operation->outputs.count; place++) {
        const struct value *value = subgraph->outputs.items[place];
        results[place] =
            (struct result){call_wants_output(call, place) ? value->node : NULL, value->is_absent};
    }
    return true;
}

static struct node *first_output(struct call *call, bool is_lowered)
{
    call->is_skipped = !is_lowered;
    return is_lowered ? call->outputs[0] : NULL;
}

static bool run_if(struct call *call)
{
    const value_list *outputs = &call->operation->outputs;
    struct branch branch = {.count = outputs->count, .build_arm = build_arm, .context = call};
    struct result *results = arena_new(call->graph->arena, struct result, (size_t)outputs->count);
    if (!checked_subgraph(call, "then_branch", 0) || !checked_subgraph(call, "else_branch", 0) ||
        !read_condition(call, call_input(call, "condition"), &branch.test) ||
        !ir_branch(call->graph, &branch, results))
        return false;
    for (int place = 0; place < outputs->count; place++)
        if ((call->outputs[place] = results[place].node))
            outputs->items[place]->is_absent = results[place].is_absent;
    return true;
}

struct node *lower_if(struct call *call)
{
    return first_output(call, run_if(call));
}

static bool take_inputs(struct call *call, int first, int end, node_list *nodes)
{
    for (int place = first; place < end; place++) {
        if (!call->inputs.items[place])
            return refuse(call->graph, "input %d is missing", place);
        list_push(call->graph->arena, nodes, call->inputs.items[place]);
    }
    return true;
}

// From output `first` of the body on.
static void take_results(struct graph *graph, const struct subgraph *body, int first,
                         struct trip *trip)
{
    list_each (output, &body->outputs)
        require_presence((*output)->is_absent);
    for (int place = 0; first + place < body->outputs.count; place++) {
        struct node *node = body->outputs.items[first + place]->node;
        if (place < trip->carried.count)
            trip->carried.items[place] = node;
        else
            list_push(graph->arena, &trip->rows, node);
    }
}

static void give_outputs(struct call *call, const node_list *carried, const node_list *stacks)
{
    for (int place = 0; place < call->operation->outputs.count; place++)
        call->outputs[place] =
            place < carried->count ? carried->items[place] : stacks->items[place - carried->count];
}

// As in ONNX Runtime, the body's condition counts even where the node is given none.
static bool build_loop_body(void *context, struct trip *trip)
{
    struct call *call = context;
    struct graph *graph = call->graph;
    const struct subgraph *body = find_subgraph(call->operation, "body");
    node_list inputs = {0};
    list_push(graph->arena, &inputs, ir_size(graph, DTYPE_I64, trip->number));
    list_push(graph->arena, &inputs, ir_integer(graph, DTYPE_BOOL, 1));
    list_each (node, &trip->carried)
        list_push(graph->arena, &inputs, *node);
    if (!call_subgraph(call, body, inputs.items))
        return false;
    take_results(graph, body, 1, trip);
    return read_condition(call, body->outputs.items[0]->node, &trip->goes_on);
}

// Exporters write any huge number for no bound.
static bool read_trips(struct call *call, struct node *node, struct size *trips)
{
    if (!read_scalar(call, node, "the trip count", trips))
        return false;
    if (!trips->open)
        trips->literal = trips->literal >= INT32_MAX ? INT64_MAX : max64(trips->literal, 0);
    return true;
}

static bool run_loop(struct call *call)
{
    struct node *trips = call_input(call, "trips"), *condition = call_input(call, "condition");
    struct loop loop = {SIZE(INT64_MAX),
                        SIZE(1),
                        .is_limited = true,
                        .is_constant = call_is_constant(call),
                        .has_true_sizes = call->request->example,
                        .build_body = build_loop_body,
                        .context = call};
    if (!take_inputs(call, 2, call->inputs.count, &loop.carried))
        return false;
    const struct subgraph *body = checked_subgraph(call, "body", 2 + loop.carried.count);
    loop.result_count = body ? body->outputs.count - 1 : 0;
    if (!body || !check_output_count(call, body, 1, loop.carried.count) ||
        (trips && !read_trips(call, trips, &loop.trips)) ||
        (condition && !read_condition(call, condition, &loop.starts)) ||
        !ir_loop(call->graph, &loop))
        return false;
    give_outputs(call, &loop.carried, &loop.stacks);
    return true;
}

struct node *lower_loop(struct call *call)
{
    return first_output(call, run_loop(call));
}

struct scan {
    struct call *call;
    const struct subgraph *body;
    node_list states, sequences; // each with its steps on the first axis, in the order of the trips
    node_list stacks;
    struct size length;
};

// A body is built even where it will never run.
static struct node *row_of(struct graph *graph, struct node *x, struct size index)
{
    return size_is(x->shape.dims[0], 0) ? ir_zeros(graph, x->dtype, without_axes(&x->shape, 1))
                                        : at_index(graph, x, 0, index);
}

static bool add_rows(struct graph *graph, const node_list *tensors, struct size index,
                     node_list *rows)
{
    list_each (tensor, tensors) {
        list_push(graph->arena, rows, row_of(graph, *tensor, index));
        if (!rows->items[rows->count - 1])
            return false;
    }
    return true;
}

static bool build_scan_body(void *context, struct trip *trip)
{
    const struct scan *scan = context;
    struct graph *graph = scan->call->graph;
    node_list inputs = {0};
    list_each (node, &trip->carried)
        list_push(graph->arena, &inputs, *node);
    if (!add_rows(graph, &scan->sequences, trip->number, &inputs) ||
        !call_subgraph(scan->call, scan->body, inputs.items))
        return false;
    take_results(graph, scan->body, 0, trip);
    return true;
}

// The attribute's entry for a tensor, which is 0 where it has none.
static int64_t setting_for(const struct call *call, const char *name, int place)
{
    struct ints given = call_ints(call, name);
    return place < given.count ? given.items[place] : 0;
}

static bool scan_sequences(struct scan *scan, const char *directions)
{
    struct call *call = scan->call;
    for (int place = 0; place < scan->sequences.count; place++) {
        struct node **sequence = &scan->sequences.items[place];
        if (setting_for(call, directions, place) &&
            !(*sequence = reverse_axis(call->graph, *sequence, 0)))
            return false;
    }
    struct loop loop = {scan->length,
                        SIZE(1),
                        .is_constant = call_is_constant(call),
                        .carried = scan->states,
                        .build_body = build_scan_body,
                        .context = scan};
    if (!ir_loop(call->graph, &loop))
        return false;
    scan->states = loop.carried;
    scan->stacks = loop.stacks;
    return true;
}

static bool check_lengths(struct call *call, const node_list *tensors, int axis, struct size length)
{
    list_each (tensor, tensors) {
        if (!check_least_rank(call, *tensor, axis + 1))
            return false;
        if (!decide_equal((*tensor)->shape.dims[axis], length))
            return refuse(call->graph,
                          "an input of shape %s is scanned beside one of length %" PRId64,
                          SHAPE_OF(*tensor), size_example(length));
    }
    return true;
}

static bool scan_along_axes(struct scan *scan)
{
    struct call *call = scan->call;
    int axis;
    for (int place = 0; place < scan->sequences.count; place++) {
        struct node **sequence = &scan->sequences.items[place];
        if (!resolve_axis(call, setting_for(call, "scan_input_axes", place),
                          (*sequence)->shape.rank, &axis) ||
            !(*sequence = move_axis(call->graph, *sequence, axis, 0)))
            return false;
    }
    scan->length = scan->sequences.items[0]->shape.dims[0];
    if (!check_lengths(call, &scan->sequences, 0, scan->length) ||
        !scan_sequences(scan, "scan_input_directions"))
        return false;
    for (int place = 0; place < scan->stacks.count; place++) {
        struct node *stack = scan->stacks.items[place];
        if (!resolve_axis(call, setting_for(call, "scan_output_axes", place), stack->shape.rank,
                          &axis))
            return false;
        if (setting_for(call, "scan_output_directions", place))
            stack = reverse_axis(call->graph, stack, 0);
        if (!(scan->stacks.items[place] = move_axis(call->graph, stack, 0, axis)))
            return false;
    }
    return true;
}

static bool shorten(struct scan *scan, struct node *lengths, struct size item)
{
    struct call *call = scan->call;
    struct node *length = row_of(call->graph, lengths, item);
    if (!length || !read_scalar(call, length, "a sequence's length", &scan->length))
        return false;
    list_each (sequence, &scan->sequences)
        if (!(*sequence = ir_slice(call->graph, *sequence, 0, 0, scan->length, 1)))
            return false;
    return true;
}

// Each item of the batch is scanned alone, and what is short is padded with zeros.
static bool build_item(void *context, struct trip *trip)
{
    const struct scan *whole = context;
    struct call *call = whole->call;
    struct graph *graph = call->graph;
    struct node *lengths = call_input(call, "sequence_lens");
    struct scan scan = {call, whole->body, .length = whole->length};
    if (!add_rows(graph, &whole->states, trip->number, &scan.states) ||
        !add_rows(graph, &whole->sequences, trip->number, &scan.sequences) ||
        (lengths && !shorten(&scan, lengths, trip->number)) || !scan_sequences(&scan, "directions"))
        return false;
    list_each (state, &scan.states)
        list_push(graph->arena, &trip->rows, *state);
    list_each (stack, &scan.stacks) {
        struct size missing = size_sub(whole->length, (*stack)->shape.dims[0]);
        list_push(graph->arena, &trip->rows, ir_add_zeros(graph, *stack, 0, missing));
    }
    return graph->error->code == ERROR_NONE;
}

// Opset 8 has a batch before the steps.
static bool scan_batch(struct scan *scan)
{
    struct call *call = scan->call;
    const struct node *first = scan->sequences.items[0];
    struct size batch = first->shape.dims[0];
    scan->length = first->shape.dims[1];
    struct loop loop = {batch, SIZE(1), .is_constant = call_is_constant(call),
                        .build_body = build_item, .context = scan};
    if (!check_lengths(call, &scan->sequences, 1, scan->length) ||
        !check_lengths(call, &scan->sequences, 0, batch) ||
        !check_lengths(call, &scan->states, 0, batch) ||
        !check_operand_shape(call, "sequence_lens", EXTENTS(batch)) || !ir_loop(call->graph, &loop))
        return false;
    scan->states = (node_list){0};
    scan->stacks = loop.stacks;
    return true;
}

static bool run_scan(struct call *call)
{
    int has_batch = call->schema->opset == 8, count = call->inputs.count;
    int64_t scanned = call_int(call, "num_scan_inputs");
    if (scanned < 1 || scanned > count - has_batch)
        return refuse(call->graph, "'num_scan_inputs' cannot be %" PRId64 " with %d inputs",
                      scanned, count - has_batch);
    struct scan scan = {call, .body = checked_subgraph(call, "body", count - has_batch)};
    if (!scan.body || !take_inputs(call, has_batch, count - (int)scanned, &scan.states) ||
        !take_inputs(call, count - (int)scanned, count, &scan.sequences) ||
        !check_output_count(call, scan.body, 0, scan.states.count) ||
        !(has_batch ? scan_batch : scan_along_axes)(&scan))
        return false;
    give_outputs(call, &scan.states, &scan.stacks);
    return true;
}

struct node *lower_scan(struct call *call)
{
    return first_output(call, run_scan(call));
}
