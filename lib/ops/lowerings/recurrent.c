// RNN, LSTM and GRU. The products with the input are one matrix product for all steps. The rest is
// a recurrence where the layer is small and has the usual cell, and otherwise a loop of steps.
#include "ops/lowerings/control.h"

#include "graph/flow/control.h"
#include "graph/recurrence.h"
#include "proto/decode.h"

enum { MOST_ACTIVATIONS = 6 };

static const struct activation_kind {
    const char *name, *formula;
    int parameters;
    double fallbacks[2]; // alpha, beta
} activation_kinds[] = {
    {"Sigmoid", "sigmoid(x)", 0, {0}},
    {"Tanh", "tanh(x)", 0, {0}},
    {"Relu", "max(x, 0)", 0, {0}},
    {"Affine", "alpha * x + beta", 2, {1, 0}},
    {"LeakyRelu", "x < 0 ? alpha * x : x", 1, {0.01}},
    {"ThresholdedRelu", "x > alpha ? x : 0", 1, {1}},
    {"ScaledTanh", "alpha * tanh(beta * x)", 2, {1, 1}},
    {"HardSigmoid", "min(max(alpha * x + beta, 0), 1)", 2, {0.2, 0.5}},
    {"Elu", "x < 0 ? alpha * expm1(x) : x", 1, {1}},
    {"Softsign", "x / (1 + abs(x))", 0, {0}},
    {"Softplus", "max(x, 0) + log1p(exp(-abs(x)))", 0, {0}},
};

struct activation {
    const char *formula;
    double parameters[2];
};

// Each part is [sides, batch, hidden].
struct state {
    struct node *parts[2]; // h, and an LSTM's c
};

// One direction of a layer, or both at once: side 1 then takes the steps from the end.
struct sweep {
    struct call *call;
    const struct activation *activations;
    int first_side, sides;
    int64_t hidden;
    struct node *r;      // [sides, hidden, gates * hidden]
    struct node *r_bias; // [sides, 1, gates * hidden], where it cannot join the input's; or NULL
    struct node *p;      // [sides, 1, 3 * hidden], or NULL
    const struct layer *layer;
    struct node *inputs; // [sides, steps, batch, gates * hidden]
};

struct cell {
    enum cell_kind kind;
    int gates, activations, state_parts;
    // `input` is the step's product with the weights, and its bias: [sides, batch, gates * hidden].
    struct state (*step)(const struct sweep *sweep, struct node *input, struct state state);
};

struct layer {
    const struct cell *cell;
    bool is_batch_first;
    int directions;
    int64_t hidden;
    struct size steps, batch;
    struct activation activations[MOST_ACTIVATIONS];
};

static struct node *gates_of(const struct sweep *sweep, struct node *all, int first, int count)
{
    return ir_slice(sweep->call->graph, all, 2, first * sweep->hidden, count * sweep->hidden, 1);
}

static struct node *activate(const struct sweep *sweep, int which, struct node *x)
{
    struct call *call = sweep->call;
    const struct activation *activation = &sweep->activations[which];
    return FORMULA(call, activation->formula, {"x", x},
                   {"alpha", ir_real(call->graph, call->dtype, activation->parameters[0])},
                   {"beta", ir_real(call->graph, call->dtype, activation->parameters[1])});
}

static struct node *open_gate(const struct sweep *sweep, int activation, struct node *x)
{
    if (call_has(sweep->call, "clip"))
        x = FORMULA(sweep->call, "min(max(x, -clip), clip)", {"x", x});
    return activate(sweep, activation, x);
}

static struct node *lstm_gate(const struct sweep *sweep, struct node *sums, int gate,
                              struct node *c)
{
    struct node *x = gates_of(sweep, sums, gate, 1);
    if (sweep->p)
        x = FORMULA(sweep->call, "x + p * c", {"x", x}, {"p", gates_of(sweep, sweep->p, gate, 1)},
                    {"c", c});
    return open_gate(sweep, 0, x);
}

static struct state lstm_step(const struct sweep *sweep, struct node *input, struct state state)
{
    enum { INPUT, OUTPUT, FORGET, CELL };
    struct call *call = sweep->call;
    struct node *h = state.parts[0], *c = state.parts[1];
    struct node *sums =
        ir_binary(call->graph, SCALAR_ADD, matrix_product(call->graph, h, sweep->r), input);
    struct node *i = lstm_gate(sweep, sums, INPUT, c);
    struct node *f = call_int(call, "input_forget") ? FORMULA(call, "1 - i", {"i", i})
                                                    : lstm_gate(sweep, sums, FORGET, c);
    c = FORMULA(call, "f * c + i * fresh", {"f", f}, {"c", c}, {"i", i},
                {"fresh", open_gate(sweep, 1, gates_of(sweep, sums, CELL, 1))});
    h = ir_binary(call->graph, SCALAR_MUL, lstm_gate(sweep, sums, OUTPUT, c),
                  activate(sweep, 2, c));
    return (struct state){{h, c}};
}

static struct state gru_step(const struct sweep *sweep, struct node *input, struct state state)
{
    enum { UPDATE, RESET, HIDDEN };
    struct call *call = sweep->call;
    struct graph *graph = call->graph;
    bool resets_last = call_int(call, "linear_before_reset");
    struct node *h = state.parts[0], *gates[2];
    struct node *sums = matrix_product(graph, h, gates_of(sweep, sweep->r, 0, resets_last ? 3 : 2));
    if (sweep->r_bias)
        sums = ir_binary(graph, SCALAR_ADD, sums, sweep->r_bias);
    for (int gate = UPDATE; gate <= RESET; gate++)
        gates[gate] = open_gate(sweep, 0,
                                ir_binary(graph, SCALAR_ADD, gates_of(sweep, sums, gate, 1),
                                          gates_of(sweep, input, gate, 1)));
    struct node *fresh = ir_binary(graph, SCALAR_MUL, gates[RESET],
                                   resets_last ? gates_of(sweep, sums, HIDDEN, 1) : h);
    if (!resets_last)
        fresh = matrix_product(graph, fresh, gates_of(sweep, sweep->r, HIDDEN, 1));
    fresh = ir_binary(graph, SCALAR_ADD, fresh, gates_of(sweep, input, HIDDEN, 1));
    h = FORMULA(call, "(1 - z) * fresh + z * h", {"z", gates[UPDATE]},
                {"fresh", open_gate(sweep, 1, fresh)}, {"h", h});
    return (struct state){{h}};
}

static struct state rnn_step(const struct sweep *sweep, struct node *input, struct state state)
{
    struct graph *graph = sweep->call->graph;
    struct node *sums =
        ir_binary(graph, SCALAR_ADD, matrix_product(graph, state.parts[0], sweep->r), input);
    return (struct state){{open_gate(sweep, 0, sums)}};
}

static const struct activation_kind *find_activation(struct call *call, const msgpack_object *name)
{
    for (size_t i = 0; i < COUNT_OF(activation_kinds); i++)
        if (string_is(name, activation_kinds[i].name))
            return &activation_kinds[i];
    unsupported(call, "%s with the activation %.*s", call->schema->row->name, STRING_ARGS(name));
    return NULL;
}

static const struct activation_kind *default_activation(const struct cell *cell, int place)
{
    return &activation_kinds[cell->activations == 1 || place > 0];
}

// The alphas and betas go, in order, to the activations that take them.
static bool read_activations(struct call *call, struct layer *layer)
{
    const msgpack_object *names = call_attribute(call, "activations");
    int each = layer->cell->activations, count = each * layer->directions, used[2] = {0, 0};
    struct reals given[2] = {call_reals(call, "activation_alpha"),
                             call_reals(call, "activation_beta")};
    // ONNX's default for RNN names two, whatever the direction.
    if (names && names->via.array.size != (uint32_t)count &&
        !(each == 1 && names->via.array.size == 2))
        return refuse(call->graph, "'activations' must have %d names", count);
    for (int i = 0; i < count; i++) {
        const struct activation_kind *kind = names ? find_activation(call, &names->via.array.ptr[i])
                                                   : default_activation(layer->cell, i % each);
        if (!kind)
            return false;
        layer->activations[i].formula = kind->formula;
        for (int p = 0; p < 2 && p < kind->parameters; p++)
            layer->activations[i].parameters[p] =
                used[p] < given[p].count ? given[p].items[used[p]++] : kind->fallbacks[p];
    }
    return true;
}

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
    return check_operands(call, layer, x->shape.dims[2]) && read_activations(call, layer);
}

// One index of an axis, without that axis.
static struct node *pick(struct graph *graph, struct node *x, int axis, struct size index)
{
    if (!x)
        return NULL;
    return ir_reshape(graph, ir_slice(graph, x, axis, index, 1, 1),
                      without_axes(&x->shape, 1U << axis));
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
        sweep->layer->cell->step(sweep, pick(call->graph, sweep->inputs, 1, trip->number),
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

static bool has_usual_cell(const struct sweep *sweep)
{
    struct call *call = sweep->call;
    const struct cell *cell = sweep->layer->cell;
    for (int i = 0; i < cell->activations; i++)
        if (sweep->activations[i].formula != default_activation(cell, i)->formula)
            return false;
    return !call_has(call, "clip") && !sweep->p && !call_int(call, "input_forget") &&
           (cell->kind != CELL_GRU || call_int(call, "linear_before_reset"));
}

static bool suits_recurrence(const struct sweep *sweep)
{
    const struct layer *layer = sweep->layer;
    return has_usual_cell(sweep) && !call_input(sweep->call, "sequence_lens") &&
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
                move_axis(graph, in_side_order(call, pick(graph, steps, 1, SIZE(i)), first + i), 0,
                          layer.is_batch_first);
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
    return lower_layer(call, &(struct cell){CELL_LSTM, 4, 3, 2, lstm_step});
}

struct node *lower_gru(struct call *call)
{
    return lower_layer(call, &(struct cell){CELL_GRU, 3, 2, 1, gru_step});
}

struct node *lower_rnn(struct call *call)
{
    return lower_layer(call, &(struct cell){CELL_RNN, 1, 1, 1, rnn_step});
}
