#include "graph/flow/peel.h"

#include "graph/build.h"

struct peeling {
    struct graph *graph;
    const struct loop *loop;
};

static bool build_later_trip(void *context, struct trip *trip)
{
    const struct loop *whole = ((const struct peeling *)context)->loop;
    trip->number = size_add(trip->number, 1);
    return whole->build_body(whole->context, trip);
}

static struct loop copy_of(const struct peeling *peeling)
{
    struct loop loop = *peeling->loop;
    loop.never_peels = true;
    loop.carried = (node_list){0};
    list_each (node, &peeling->loop->carried)
        list_push(peeling->graph->arena, &loop.carried, *node);
    return loop;
}

static bool build_trips(struct peeling *peeling, struct loop *rest)
{
    struct graph *graph = peeling->graph;
    struct trip first = {SIZE(0), rest->carried, .goes_on = SIZE(1)};
    if (!rest->build_body(rest->context, &first))
        return false;
    if (!size_is(rest->trips, INT64_MAX))
        rest->trips = size_sub(rest->trips, 1);
    rest->starts = first.goes_on;
    rest->build_body = build_later_trip;
    rest->context = peeling;
    if (!ir_loop(graph, rest))
        return false;
    for (int place = 0; place < first.rows.count; place++) {
        struct node *row = first.rows.items[place], **stack = &rest->stacks.items[place];
        row = ir_reshape(graph, row, with_first_axis(SIZE(1), &row->shape));
        if (!row || !(*stack = ir_concat(graph, (struct node *[]){row, *stack}, 2, 0)))
            return false;
    }
    return true;
}

// Without trips, only a body can tell the shapes of the rows that there are none of.
static bool build_arm(void *context, int arm, struct result *results)
{
    struct peeling *peeling = context;
    struct loop loop = copy_of(peeling);
    if (arm == 0 ? !build_trips(peeling, &loop)
                 : loop.result_count > loop.carried.count && !ir_loop(peeling->graph, &loop))
        return false;
    list_each (node, &loop.carried)
        *results++ = (struct result){.node = *node};
    list_each (node, &loop.stacks)
        *results++ = (struct result){.node = *node};
    return true;
}

bool peel_first_trip(struct graph *graph, struct loop *loop, struct size has_trips)
{
    struct branch branch = {has_trips, loop->result_count, build_arm,
                            &(struct peeling){graph, loop}};
    struct result *results = arena_new(graph->arena, struct result, (size_t)branch.count);
    if (!ir_branch(graph, &branch, results))
        return false;
    for (int place = 0; place < branch.count; place++)
        if (place < loop->carried.count)
            loop->carried.items[place] = results[place].node;
        else
            list_push(graph->arena, &loop->stacks, results[place].node);
    return true;
}
