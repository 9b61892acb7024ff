#include "ops/lowerings/cells.h"

#include "proto/decode.h"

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

struct node *gates_of(const struct sweep *sweep, struct node *all, int first, int count)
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

const struct cell cells[] = {
    [CELL_RNN] = {CELL_RNN, 1, 1, 1, rnn_step},
    [CELL_GRU] = {CELL_GRU, 3, 2, 1, gru_step},
    [CELL_LSTM] = {CELL_LSTM, 4, 3, 2, lstm_step},
};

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
bool read_activations(struct call *call, const struct cell *cell, int directions,
                      struct activation *activations)
{
    const msgpack_object *names = call_attribute(call, "activations");
    int each = cell->activations, count = each * directions, used[2] = {0, 0};
    struct reals given[2] = {call_reals(call, "activation_alpha"),
                             call_reals(call, "activation_beta")};
    // ONNX's default for RNN names two, whatever the direction.
    if (names && names->via.array.size != (uint32_t)count &&
        !(each == 1 && names->via.array.size == 2))
        return refuse(call->graph, "'activations' must have %d names", count);
    for (int i = 0; i < count; i++) {
        const struct activation_kind *kind = names ? find_activation(call, &names->via.array.ptr[i])
                                                   : default_activation(cell, i % each);
        if (!kind)
            return false;
        activations[i].formula = kind->formula;
        for (int p = 0; p < 2 && p < kind->parameters; p++)
            activations[i].parameters[p] =
                used[p] < given[p].count ? given[p].items[used[p]++] : kind->fallbacks[p];
    }
    return true;
}

bool has_usual_cell(const struct cell *cell, const struct sweep *sweep)
{
    struct call *call = sweep->call;

    for (int i = 0; i < cell->activations; i++)
        if (sweep->activations[i].formula != default_activation(cell, i)->formula)
            return false;
    return !call_has(call, "clip") && !sweep->p && !call_int(call, "input_forget") &&
           (cell->kind != CELL_GRU || call_int(call, "linear_before_reset"));
}
