#include "base/util.h"
#include "graph/checks.h"
#include "graph/flow/control.h"
#include "graph/flow/scope.h"

enum { KEYS_A_RESULT = MAX_RANK + 1 };

struct arm {
    struct scope *scope;
    struct result *results; // NULL where it fails
};

static bool build_arm(struct graph *graph, const struct branch *branch, struct event *event,
                      int number, struct arm *arm)
{
    struct result *results = arena_new(graph->arena, struct result, (size_t)branch->count);
    arm->scope = enter_scope(graph, event, number);
    arm->results = branch->build_arm(branch->context, number, results) ? results : NULL;
    leave_scope(graph);
    return arm->results || defer_failure(graph, arm->scope);
}

static struct range range_within(struct graph *graph, struct event *event, int number,
                                 struct size size)
{
    enter_scope(graph, event, number);
    struct range range = {max64(size_least(size), 0), min64(size_most(size), INT32_MAX)};
    leave_scope(graph);
    return range;
}

// An arm that fails has the other's.
static const struct node *result_of(const struct arm *arms, int number, int place)
{
    return arms[arms[number].results ? number : !number].results[place].node;
}

static struct size merge_extents(struct graph *graph, struct event *event, const struct arm *arms,
                                 const struct size *extents, int64_t key)
{
    if (size_is(extents[0], extents[1]) && !is_local(extents[0], &arms[0].scope->premises) &&
        !is_local(extents[0], &arms[1].scope->premises))
        return extents[0];
    struct range first = range_within(graph, event, !arms[0].results, extents[0]);
    struct range second = range_within(graph, event, arms[1].results != NULL, extents[1]);
    struct range range = {min64(first.least, second.least), max64(first.most, second.most)};
    struct symbol *symbol = new_datum(graph, event, key, range,
                                      max64(size_example(extents[0]), size_example(extents[1])));
    symbol->datum.typical = max64(size_typical(extents[0]), size_typical(extents[1]));
    for (int i = 0; i < 2; i++)
        if (arms[i].results)
            list_push(graph->arena, &arms[i].scope->end.sizes,
                      (struct setting){symbol, extents[i]});
    return symbol_size(symbol);
}

static struct node *merge_results(struct graph *graph, struct event *event, const struct arm *arms,
                                  int place, int64_t key)
{
    const struct node *first = result_of(arms, 0, place), *second = result_of(arms, 1, place);
    struct extents shape = first->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = merge_extents(
            graph, event, arms, (struct size[]){shape.dims[axis], second->shape.dims[axis]},
            key + (int64_t)place * KEYS_A_RESULT + axis);
    struct variable *variable = new_variable(graph);
    variable->scope = graph->control->scope;
    for (int i = 0; i < 2; i++)
        if (arms[i].results)
            list_push(
                graph->arena, &arms[i].scope->end.tensors,
                (struct assignment){.variable = variable, .node = arms[i].results[place].node});
    return new_leaf(graph, (struct leaf){variable, event}, first->dtype, shape);
}

static struct size merge_absences(struct graph *graph, struct event *event, const struct arm *arms,
                                  int place, int64_t key)
{
    struct size absences[2];
    for (int i = 0; i < 2; i++)
        absences[i] = arms[arms[i].results ? i : !i].results[place].is_absent;
    return merge_extents(graph, event, arms, absences,
                         key + (int64_t)place * KEYS_A_RESULT + MAX_RANK);
}

void require_presence(struct size is_absent)
{
    narrow_range(is_absent, (struct range){0, 0}, true);
}

static bool is_in_a_loop(const struct scope *scope)
{
    while (scope->outer && scope->event->kind != EVENT_LOOP)
        scope = scope->outer;
    return scope->outer;
}

// TorchScript gives a scalar for what `break` and `continue` leave undefined. A loop could not take
// a plan for each arm.
static void widen_placeholder(struct graph *graph, struct event *event, const struct arm *arms,
                              int number, int place)
{
    struct result *own = &arms[number].results[place];
    struct extents shape = arms[!number].results[place].node->shape;
    if (own->node->shape.rank > 0 || shape.rank == 0 || !own->node->is_constant)
        return;
    for (int axis = 0; axis < shape.rank; axis++)
        if (is_local(shape.dims[axis], &arms[!number].scope->premises))
            shape.dims[axis] = SIZE(0);
    enter_scope(graph, event, number);
    *own = (struct result){ir_broadcast(graph, own->node, shape), SIZE(1)};
    leave_scope(graph);
}

static bool widen_placeholders(struct graph *graph, struct event *event, const struct arm *arms,
                               int count)
{
    bool applies = arms[0].results && arms[1].results && is_in_a_loop(graph->control->scope);
    for (int place = 0; applies && place < count; place++)
        for (int i = 0; i < 2 && arms[0].results[place].node && arms[1].results[place].node; i++)
            widen_placeholder(graph, event, arms, i, place);
    return graph->error->code == ERROR_NONE;
}

// No tensor has two ranks, so arms that differ in one take a plan each.
static bool check_arms(struct graph *graph, const struct arm *arms, int count, int64_t key)
{
    for (int place = 0; place < count; place++) {
        const struct node *first = result_of(arms, 0, place), *second = result_of(arms, 1, place);
        if (first && first->dtype != second->dtype)
            return refuse(graph, "output %d is %s in one branch, and %s in the other", place,
                          dtype_name(first->dtype), dtype_name(second->dtype));
        if (first && first->shape.rank != second->shape.rank)
            return learn_lesson(graph, key);
    }
    return true;
}

bool ir_branch(struct graph *graph, const struct branch *branch, struct result *results)
{
    int64_t key = size_has_data(branch->test) ? next_key(graph) : 0;
    if (!size_has_data(branch->test) || size_least(branch->test) > 0 ||
        size_most(branch->test) < 1 || has_lesson(graph, key))
        return branch->build_arm(branch->context, !decide_at_most(1, branch->test), results);
    struct event *event = new_event(graph, EVENT_BRANCH);
    struct arm arms[2];
    event->test = branch->test;
    if (!build_arm(graph, branch, event, 0, &arms[0]) ||
        !build_arm(graph, branch, event, 1, &arms[1]))
        return false;
    if (!arms[0].results && !arms[1].results) {
        *graph->error = *arms[size_example(branch->test) < 1].scope->failure;
        return false;
    }
    if (!widen_placeholders(graph, event, arms, branch->count) ||
        !check_arms(graph, arms, branch->count, key))
        return false;
    for (int place = 0; place < branch->count; place++) {
        if (!result_of(arms, 0, place))
            continue;
        results[place].is_absent = merge_absences(graph, event, arms, place, key);
        if (!(results[place].node = merge_results(graph, event, arms, place, key)))
            return false;
    }
    return true;
}
