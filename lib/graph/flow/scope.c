// Scopes, and the sizes that a run reads or draws.
#include "graph/flow/scope.h"

#include "base/util.h"
#include "graph/checks.h"
#include "graph/flow/control.h"
#include "graph/fold.h"
#include "graph/query.h"
#include "graph/scalar.h"
#include "graph/signature.h"
#include "graph/sizes/guesses.h"

// A guess with many divisors, and a count of boxes or frames that is large enough to tile.
enum { GUESSED_COUNT = 48, TYPICAL_COUNT = 256 };

static void reset(struct control *control, struct arena *arena, struct table lessons)
{
    *control = (struct control){.scope = &control->top,
                                .equal_nodes.arena = arena,
                                .uses.arena = arena,
                                .lessons = lessons};
}

// Makes it, and the graph's sizes, where there are none.
static struct control *control_of(struct graph *graph)
{
    if (!graph->sizes)
        graph->sizes = sizes_new(graph->arena);
    if (!graph->control) {
        graph->control = arena_new(graph->arena, struct control, 1);
        reset(graph->control, graph->arena, (struct table){.arena = graph->arena});
    }
    return graph->control;
}

void control_start_again(struct graph *graph)
{
    if (graph->control)
        reset(graph->control, graph->arena, graph->control->lessons);
}

static bool is_visible(const struct control *control, const struct node *node)
{
    const struct scope *scope = control->scope, *own = control->facts.items[node->id].scope;
    while (scope && scope != own)
        scope = scope->outer;
    return scope;
}

// Exporters repeat a NonZero for each tensor that a mask selects from.
static struct node *first_equal(struct control *control, struct arena *scratch, struct node *node)
{
    if (node->primitive == PRIM_WEIGHT)
        return node;
    struct signature signature = node_signature(node);
    size_t count = (size_t)signature.count + (size_t)node->input_count;
    int64_t *key = arena_new(scratch, int64_t, count), *word = key;
    for (int i = 0; i < signature.count; i++)
        *word++ = signature.words[i];
    for (int i = 0; i < node->input_count; i++)
        *word++ = control->facts.items[node->inputs[i]->id].first_equal->id;
    struct node *first = table_get(&control->equal_nodes, key, count * sizeof *key);
    if (first && is_visible(control, first))
        return first;
    table_put(&control->equal_nodes, key, count * sizeof *key, node);
    return node;
}

void note_nodes(struct graph *graph)
{
    struct control *control = control_of(graph);
    struct arena scratch = {0};
    while (control->facts.count < graph->nodes.count) {
        struct node *node = graph->nodes.items[control->facts.count];
        list_push(graph->arena, &control->facts,
                  (struct node_facts){control->scope, first_equal(control, &scratch, node), NULL});
    }
    arena_free(&scratch);
}

struct event *new_event(struct graph *graph, int kind)
{
    struct control *control = control_of(graph);
    struct event *event = arena_new(graph->arena, struct event, 1);
    *event = (struct event){kind, graph->origin, .node_count = graph->nodes.count};
    list_push(graph->arena, &control->scope->events, event);
    return event;
}

struct scope *enter_scope(struct graph *graph, struct event *event, int number)
{
    note_nodes(graph);
    if (!event->scopes[number]) {
        event->scopes[number] = arena_new(graph->arena, struct scope, 1);
        *event->scopes[number] = (struct scope){.outer = graph->control->scope, .event = event};
    }
    enter_premises(graph->sizes, &event->scopes[number]->premises);
    return graph->control->scope = event->scopes[number];
}

void leave_scope(struct graph *graph)
{
    note_nodes(graph);
    leave_premises(graph->sizes);
    graph->control->scope = graph->control->scope->outer;
}

bool defer_failure(struct graph *graph, struct scope *scope)
{
    struct error *error = graph->error;
    if (graph->sizes->is_stale ||
        (error->code != ERROR_INVALID_GRAPH && error->code != ERROR_LIMIT_EXCEEDED))
        return false;
    scope->failure = arena_copy(graph->arena, error, sizeof *error);
    error->code = ERROR_NONE;
    return true;
}

int64_t next_key(struct graph *graph)
{
    struct table *uses = &control_of(graph)->uses;
    int64_t operator_number = graph->origin ? graph->origin->number : 0;
    int64_t *count = table_get(uses, &operator_number, sizeof operator_number);
    if (!count) {
        count = arena_new(graph->arena, int64_t, 1);
        table_put(uses, &operator_number, sizeof operator_number, count);
    }
    return (operator_number % (1 << 24) << 38) + ((*count)++ << 20);
}

struct symbol *new_datum(struct graph *graph, struct event *event, int64_t key, struct range range,
                         int64_t guess)
{
    const char *name =
        arena_printf(graph->arena, "a size at '%.60s'", event->origin ? event->origin->name : "");
    struct datum datum = {key, name, .range = range,
                          .typical = guess < GUESSED_COUNT ? guess : max64(guess, TYPICAL_COUNT)};
    struct symbol *symbol = define_datum(graph->sizes, datum, guess);
    list_push(graph->arena, &event->data, symbol);
    return symbol;
}

struct variable *new_variable(struct graph *graph)
{
    return arena_copy(graph->arena, &(struct variable){.number = -1}, sizeof(struct variable));
}

struct node *new_leaf(struct graph *graph, struct leaf leaf, enum dtype dtype, struct extents shape)
{
    if (size_is(extents_count(&shape), 0))
        return ir_weight(graph, dtype, shape, NULL);
    struct node *node = checked_node(graph, PRIM_INPUT, dtype, shape, NULL, 0);
    if (node) {
        list_push(graph->arena, &graph->control->leaves, leaf);
        node->input_index = -graph->control->leaves.count;
    }
    return node;
}

bool is_local(struct size size, const struct premises *premises)
{
    const struct symbol *newest = newest_datum(size);
    return newest && newest->datum.premises == premises;
}

bool has_lesson(struct graph *graph, int64_t key)
{
    return table_get(&control_of(graph)->lessons, &key, sizeof key);
}

bool learn_lesson(struct graph *graph, int64_t key)
{
    table_put(&control_of(graph)->lessons, &key, sizeof key, graph);
    graph->sizes->is_outdated = true;
    return false;
}

// An equal node that has been read where this scope can see it is not read again.
static const struct event *read_node(struct graph *graph, struct node *node, struct range range,
                                     int64_t guess)
{
    note_nodes(graph);
    struct control *control = graph->control;
    struct node_facts *facts =
        &control->facts.items[control->facts.items[node->id].first_equal->id];
    if (facts->read && premises_hold(graph->sizes, facts->read->data.items[0]->datum.premises))
        return facts->read;
    struct event *event = facts->read = new_event(graph, EVENT_READ);
    int64_t key = next_key(graph);
    event->node = node;
    for (int64_t at = 0; at < typical_count(node); at++)
        new_datum(graph, event, key + at, range, guess);
    return event;
}

const struct size *ir_read_sizes(struct graph *graph, struct node *node, int64_t guess)
{
    struct range range = {scalar_identity(SCALAR_MAX, node->dtype).integer,
                          scalar_identity(SCALAR_MIN, node->dtype).integer};
    const struct event *event =
        read_node(graph, node, node->dtype == DTYPE_I64 ? UNBOUNDED : range, guess);
    struct size *sizes = arena_new(graph->arena, struct size, (size_t)event->data.count);
    for (int i = 0; i < event->data.count; i++)
        sizes[i] = symbol_size(event->data.items[i]);
    return sizes;
}

struct size ir_read_size(struct graph *graph, struct node *scalar, int64_t least, struct size most)
{
    if (!scalar || size_is(most, least))
        return SIZE(least);
    if (scalar->is_constant) {
        const void *data = fold_value(graph, scalar);
        return SIZE(data ? scalar_load(data, scalar->dtype, 0).integer : least);
    }
    struct symbol *symbol =
        read_node(graph, scalar, (struct range){least, size_most(most)}, GUESSED_COUNT)
            ->data.items[0];
    limit_guess(symbol, most);
    symbol->datum.typical = min64(symbol->datum.typical, size_typical(most));
    // What replaces it is only as good as the check of that equation, which may come later.
    if (!symbol->is_replaced && most.open)
        size_within(size_sub(most, symbol->self), 0, INT64_MAX);
    return symbol_size(symbol);
}

struct node *ir_draw(struct graph *graph, bool is_seeded)
{
    struct event *event = new_event(graph, EVENT_DRAW);
    event->is_seeded = is_seeded;
    struct symbol *symbol =
        new_datum(graph, event, next_key(graph), (struct range){0, INT32_MAX}, 1);
    return ir_size(graph, DTYPE_I32, symbol->self);
}

bool node_is_from_data(const struct graph *graph, const struct node *node)
{
    struct arena scratch = {0};
    bool *is_reached = arena_new(&scratch, bool, (size_t)node->id + 1), is_found = false;
    is_reached[node->id] = true;
    for (int id = node->id; id >= 0 && !is_found; id--) {
        node = graph->nodes.items[id];
        if (!is_reached[id] || node->is_constant)
            continue;
        struct node_sizes own = node_sizes(node);
        is_found = node->primitive == PRIM_INPUT;
        for (int i = 0; i < own.count; i++)
            is_found |= size_has_data(own.items[i]);
        for (int i = 0; i < node->input_count; i++)
            is_reached[node->inputs[i]->id] = true;
    }
    arena_free(&scratch);
    return is_found;
}
