// RNN, LSTM and GRU. The products with the input are one matrix product for all steps. The rest is
// a recurrence where the layer is small and has the usual cell, and otherwise a loop of steps.
#include "ops/lowerings/cells.h"

#include "graph/flow/control.h"
#include "graph/recurrence.h"

struct layer {
    const struct cell *cell;
    bool is_batch_first;
    int directions;
    int64_t hidden;
    struct size steps, batch;
    struct activation activations[MOST_ACTIVATIONS];
};

static bool check_operands(struct call *call, const struct layer *layer, struct size features)
{
    int64_t sides = layer->directions, hidden = layer->hidden, rows = layer->cell->gates * hidden;
    struct extents state = layer->is_batch_first ? EXTENTS(layer->batch, sides, hidden)
                                                 : EXTENTS(sides, layer->batch, hidden);
    return check_operand_shape(call, "w", EXTENTS(sides, rows, features)) &&
           check_operand_shape(call, "r", EXTENTS(sides, rows, hidden)) &&
           check_operand_shape(call, "b", EXTENTS(sides, 2 * rows)) &&
           check_operand_shape(call, "sequence_lens", EXTENTS(layer->batch)) &&
           check_operand_shape(call, "initial_h", state) &&
           check_operand_shape(call, "initial_c", state) &&
           check_operand_shape(call, "p", EXTENTS(sides, 3 * hidden));
}

static bool read_layer(struct call *call, struct layer *layer)
{
    struct graph *graph = call->graph;
    const struct node *x = call_input(call, "x"), *r = call_input(call, "r");
    if (!check_rank(graph, "'x'", x, 3) || !check_rank(graph, "'r'", r, 3))
        return false;
    layer->is_batch_first = call_int(call, "layout");
    layer->directions = 1 + call_choice_is(call, "direction", "bidirectional");
    layer->steps = x->shape.dims[layer->is_batch_first];
    layer->batch = x->shape.dims[!layer->is_batch_first];
    layer->hidden = decide_value(r->shape.dims[2]);
    if (call_has(call, "hidden_size") && call_int(call, "hidden_size") != layer->hidden)
        return refuse(graph, "'hidden_size' does not match 'r', of shape %s", SHAPE_OF(r));
    return check_operands(call, layer, x->shape.dims[2]) &&
           read_activations(call, layer->cell, layer->directions, layer->activations);
}

// Joins tensors of one shape along a new axis.
static struct node *stack(struct graph *graph, struct node **parts, int count, int axis)
{
    for (int i = 0; i < count && parts[i]; i++) {
        struct extents shape = {.rank = parts[i]->shape.rank + 1};
        for (int d = 0; d < shape.rank; d++)
            shape.dims[d] = d == axis ? SIZE(1) : parts[i]->shape.dims[d - (d > axis)];
        parts[i] = ir_reshape(graph, parts[i], shape);
    }
    return ir_concat(graph, parts, count, axis);
}

static bool runs_backwards(struct call *call, int side)
{
    return side || call_choice_is(call, "direction", "reverse");
}

// Between the order of time and that of a side's steps, for a tensor with time first.
static struct node *in_side_order(struct call *call, struct node *x, int side)
{
    return runs_backwards(call, side) ? reverse_axis(call->graph, x, 0) : x;
}

static struct node *own_sides(const struct sweep *sweep, struct node *x)
{
    return ir_slice(sweep->call->graph, x, 0, sweep->first_side, sweep->sides, 1);
}

// An optional input of one row for each side, as [sides, 1, length].
static struct node *own_rows(const struct sweep *sweep, const char *name)
{
    struct node *x = own_sides(sweep, call_input(sweep->call, name));
    return x ? ir_reshape(sweep->call->graph, x, EXTENTS(sweep->sides, 1, x->shape.dims[1])) : NULL;
}

// Sets the sweep's weights, and returns the bias that its inputs take, or NULL.
static struct node *take_weights(struct sweep *sweep, int gates)
{
    struct call *call = sweep->call;
    sweep->r = move_axis(call->graph, own_sides(sweep, call_input(call, "r")), 1, 2);
    sweep->p = own_rows(sweep, "p");
    struct node *biases = own_rows(sweep, "b");
    struct node *bias = gates_of(sweep, biases, 0, gates);
    struct node *r_bias = gates_of(sweep, biases, gates, gates);
    if (!call_int(call, "linear_before_reset"))
        return ir_binary(call->graph, SCALAR_ADD, bias, r_bias);
    sweep->r_bias = r_bias;
    return bias;
}

// [sides, steps, batch, gates * hidden]
static struct node *inputs_of_steps(const struct sweep *sweep, const struct layer *layer,
                                    struct node *bias)
{
    struct call *call = sweep->call;
    struct graph *graph = call->graph;
    struct node *x = call_input(call, "x"), *sides[2] = {0};
    struct extents rows =
        EXTENTS(sweep->sides, size_mul(layer->steps, layer->batch), x->shape.dims[2]);
    for (int i = 0; i < sweep->sides; i++)
        sides[i] = in_side_order(call, move_axis(graph, x, layer->is_batch_first, 0),
                                 sweep->first_side + i);
    x = ir_reshape(graph, stack(graph, sides, sweep->sides, 0), rows);
    x = matrix_product(graph, x, move_axis(graph, own_sides(sweep, call_input(call, "w")), 1, 2));
    return ir_reshape(
        graph, bias ? ir_binary(graph, SCALAR_ADD, x, bias) : x,
        EXTENTS(sweep->sides, layer->steps, layer->batch, layer->cell->gates * layer->hidden));
}

// `value` for the sequences that are longer than `time`, and `otherwise` for the rest.
static struct node *within_length(struct call *call, struct node *time, struct node *value,
                                  struct node *otherwise)
{
    struct node *lengths = along_axis(call->graph, call_input(call, "sequence_lens"), 1, 3);
    if (!lengths)
        return value;
    return FORMULA(call, "time < length ? value : otherwise", {"length", lengths},
                   {"time", ir_cast(call->graph, time, lengths->dtype)}, {"value", value},
                   {"otherwise", otherwise});
}

// The time that each side has reached at a step, as [sides, 1, 1].
static struct node *time_of_step(const struct sweep *sweep, struct size step)
{
    struct graph *graph = sweep->call->graph;
    struct node *times[2] = {0};
    for (int i = 0; i < sweep->sides; i++) {
        bool backwards = runs_backwards(sweep->call, sweep->first_side + i);
        struct size time = backwards ? size_sub(size_sub(sweep->layer->steps, 1), step) : step;
        times[i] = ir_reshape(graph, ir_size(graph, DTYPE_I32, time), EXTENTS(1, 1, 1));
    }
    return ir_concat(graph, times, sweep->sides, 0);
}

static struct node *zero_state(const struct sweep *sweep)
{
    return ir_zeros(sweep->call->graph, sweep->call->dtype,
                    EXTENTS(sweep->sides, sweep->layer->batch, sweep->hidden));
}

static bool build_step(void *context, struct trip *trip)
{
    const struct sweep *sweep = context;
    struct call *call = sweep->call;
    struct node **parts = trip->carried.items, *time = time_of_step(sweep, trip->number);
    struct state next =
        sweep->layer->cell->step(sweep, at_index(call->graph, sweep->inputs, 1, trip->number),
                                 (struct state){{parts[0], parts[trip->carried.count - 1]}});
    if (call_wants_output(call, 0))
        list_push(call->graph->arena, &trip->rows,
                  within_length(call, time, next.parts[0], zero_state(sweep)));
    for (int part = 0; part < trip->carried.count; part++)
        parts[part] = within_length(call, time, next.parts[part], parts[part]);
    return call->graph->error->code == ERROR_NONE;
}

// Both ways replace the state by the last, and give any wanted h as [steps, sides, batch, hidden].
static bool run_step_by_step(struct sweep *sweep, struct state *state, struct node **steps)
{
    struct graph *graph = sweep->call->graph;
    struct loop loop = {sweep->layer->steps, SIZE(1), .is_constant = call_is_constant(sweep->call),
                        .build_body = build_step, .context = sweep};
    // A late plan has the weights only packed, so the host could not multiply a constant h by them.
    loop.never_unrolls = graph->sizes && state->parts[0]->is_constant && !loop.is_constant;
    for (int part = 0; part < sweep->layer->cell->state_parts; part++)
        list_push(graph->arena, &loop.carried, state->parts[part]);
    if (!ir_loop(graph, &loop))
        return false;
    for (int part = 0; part < loop.carried.count; part++)
        state->parts[part] = loop.carried.items[part];
    *steps = loop.stacks.count ? loop.stacks.items[0] : NULL;
    return true;
}

static bool run_as_recurrence(const struct sweep *sweep, struct state *state, struct node **steps)
{
    struct graph *graph = sweep->call->graph;
    const struct cell *cell = sweep->layer->cell;
    struct node *no_bias =
        ir_zeros(graph, sweep->call->dtype, EXTENTS(sweep->sides, 1, cell->gates * sweep->hidden));
    struct recurrence recurrence = {cell->kind,
                                    sweep->inputs,
                                    sweep->r,
                                    sweep->r_bias ? sweep->r_bias : no_bias,
                                    ir_concat(graph, state->parts, cell->state_parts, 2),
                                    .wants_steps = call_wants_output(sweep->call, 0)};
    if (!recurrence.state || !build_recurrence(graph, &recurrence))
        return false;
    for (int part = 0; part < cell->state_parts; part++)
        state->parts[part] = gates_of(sweep, recurrence.state, part, 1);
    *steps = recurrence.steps;
    return true;
}

static bool suits_recurrence(const struct sweep *sweep)
{
    const struct layer *layer = sweep->layer;
    return has_usual_cell(layer->cell, sweep) && !call_input(sweep->call, "sequence_lens") &&
           !call_is_constant(sweep->call) && !size_is(layer->steps, 1) &&
           recurrence_most_steps(sweep->r, layer->batch) > 0;
}

// Gives every step's h as [steps, sides, batch, hidden], and the last state.
static bool run_sweep(struct sweep *sweep, struct node **steps, struct state *state)
{
    struct call *call = sweep->call;
    struct graph *graph = call->graph;
    const struct layer *layer = sweep->layer;
    sweep->inputs = inputs_of_steps(sweep, layer, take_weights(sweep, layer->cell->gates));
    for (int part = 0; part < layer->cell->state_parts; part++) {
        struct node *given = call_input(call, part ? "initial_c" : "initial_h");
        state->parts[part] =
            given ? own_sides(sweep, move_axis(graph, given, layer->is_batch_first, 0))
                  : zero_state(sweep);
    }
    if (graph->error->code != ERROR_NONE)
        return false;
    *steps = NULL;
    if (!size_is(layer->steps, 0) &&
        !(suits_recurrence(sweep) ? run_as_recurrence(sweep, state, steps)
                                  : run_step_by_step(sweep, state, steps)))
        return false;
    for (int part = 0; part < layer->cell->state_parts; part++)
        state->parts[part] = within_length(call, ir_integer(graph, DTYPE_I32, 0),
                                           state->parts[part], zero_state(sweep));
    if (!*steps)
        *steps = ir_zeros(graph, call->dtype,
                          EXTENTS(layer->steps, sweep->sides, layer->batch, layer->hidden));
    return true;
}

// Directions with equal activations share each step's launches.
static int sides_in_a_sweep(const struct layer *layer)
{
    for (int i = 0, count = layer->cell->activations; i < count; i++) {
        const struct activation *a = &layer->activations[i], *b = a + count;
        if (a->formula != b->formula || a->parameters[0] != b->parameters[0] ||
            a->parameters[1] != b->parameters[1])
            return 1;
    }
    return layer->directions;
}

static struct node *lower_layer(struct call *call, const struct cell *cell)
{
    struct graph *graph = call->graph;
    struct layer layer = {.cell = cell};
    if (!read_layer(call, &layer))
        return NULL;
    struct node *ys[2] = {0};
    struct state last[2] = {0};
    int sides = sides_in_a_sweep(&layer), sweeps = layer.directions / sides;
    for (int first = 0; first < sweeps; first++) {
        struct sweep sweep = {call,
                              &layer.activations[first ? cell->activations : 0],
                              first,
                              sides,
                              .hidden = layer.hidden,
                              .layer = &layer};
        struct node *steps;
        if ((call->is_skipped = !run_sweep(&sweep, &steps, &last[first])))
            return NULL;
        for (int i = 0; i < sides; i++)
            ys[first + i] =
                move_axis(graph, in_side_order(call, at_index(graph, steps, 1, SIZE(i)), first + i),
                          0, layer.is_batch_first);
    }
    for (int part = 0; part < cell->state_parts; part++) {
        struct node *parts[] = {last[0].parts[part], last[1].parts[part]};
        call->outputs[1 + part] =
            move_axis(graph, ir_concat(graph, parts, sweeps, 0), 0, layer.is_batch_first);
    }
    return stack(graph, ys, layer.directions, 1 + layer.is_batch_first);
}

struct node *lower_lstm(struct call *call)
{
    return lower_layer(call, &cells[CELL_LSTM]);
}

struct node *lower_gru(struct call *call)
{
    return lower_layer(call, &cells[CELL_GRU]);
}

struct node *lower_rnn(struct call *call)
{
    return lower_layer(call, &cells[CELL_RNN]);
}
