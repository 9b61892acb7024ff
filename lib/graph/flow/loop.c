// A loop's body is built once, for any trip. What it carries lies in two variables that change
// places, and its rows go straight into their stacks.
#include "base/util.h"
#include "graph/checks.h"
#include "graph/flow/control.h"
#include "graph/flow/peel.h"
#include "graph/flow/scope.h"

#include <inttypes.h>

// A row starts where a kernel expects a tensor to.
enum { ROW_ALIGNMENT = 128 };
// A loop over constants is worked out at load, as far as that is quick.
enum { MOST_FOLDED_TRIPS = 64, MOST_FOLDED_NODES = 100000 };
// A loop's keys: these, and then a set of three for each axis of a tensor.
enum { KEY_UNFOLDED, KEY_PEELED, KEY_GOES_ON, KEY_DONE, KEY_TRIP, KEY_AXES };
enum { KEY_INSIDE, KEY_AFTER, KEY_ROW, KEYS_AN_AXIS };

static const struct range any_extent = {0, INT32_MAX};

struct builder {
    struct graph *graph;
    struct loop *loop;
    int64_t key;
    struct event *event;
    struct scope *body;
    struct symbol *goes_on, *number;
    struct trip trip;
    node_list given; // to the body
    LIST(struct variable *) variables;
    bool is_counted; // nothing ends it early
};

static int64_t axis_key(const struct builder *builder, int place, int axis, int which)
{
    return builder->key + KEY_AXES + ((int64_t)place * MAX_RANK + axis) * KEYS_AN_AXIS + which;
}

static void set_twice(struct builder *builder, struct symbol *symbol, struct size first,
                      struct size next)
{
    list_push(builder->graph->arena, &builder->event->start.sizes, (struct setting){symbol, first});
    list_push(builder->graph->arena, &builder->body->end.sizes, (struct setting){symbol, next});
}

static struct size keeps_going(const struct loop *loop, struct size condition, struct size done)
{
    return size_is(loop->trips, INT64_MAX) ? condition
                                           : size_min(condition, size_sub(loop->trips, done));
}

// A peeled loop has three bodies, so loops within loops could make very many.
static bool may_peel(const struct builder *builder)
{
    return builder->loop->result_count && !builder->loop->never_peels &&
           builder->graph->nodes.count < MOST_FOLDED_NODES;
}

static bool ask_to_peel(const struct builder *builder)
{
    return learn_lesson(builder->graph, builder->key + KEY_PEELED);
}

// An axis that has been seen to change is a datum, which a broadcast in the body may have fixed.
static struct node *carry_in(struct builder *builder, int place)
{
    struct graph *graph = builder->graph;
    struct node *first = builder->loop->carried.items[place];
    struct extents shape = first->shape;
    struct variable *variable = new_variable(graph);
    list_push(graph->arena, &builder->variables, variable);
    list_push(graph->arena, &builder->event->start.tensors,
              (struct assignment){.variable = variable, .node = first});
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t key = axis_key(builder, place, axis, KEY_INSIDE);
        if (!has_lesson(graph, key))
            continue;
        int64_t example = size_example(shape.dims[axis]);
        struct symbol *symbol =
            new_datum(graph, builder->event, key, any_extent, max64(example, 2));
        if (symbol->is_replaced && example == 1 && may_peel(builder)) {
            ask_to_peel(builder);
            return NULL;
        }
        shape.dims[axis] = symbol_size(symbol);
    }
    return new_leaf(graph, (struct leaf){variable, NULL}, first->dtype, shape);
}

static bool begin_body(struct builder *builder)
{
    struct graph *graph = builder->graph;
    const struct loop *loop = builder->loop;
    struct range range = {0, max64(min64(size_most(loop->trips), INT32_MAX) - 1, 0)};
    builder->number = new_datum(graph, builder->event, builder->key + KEY_TRIP, range, 0);
    builder->trip = (struct trip){symbol_size(builder->number), .goes_on = SIZE(1)};
    if (loop->trips.open)
        size_within(size_sub(loop->trips, builder->number->self), 1, INT64_MAX);
    for (int place = 0; place < loop->carried.count; place++) {
        struct node *node = carry_in(builder, place);
        if (!node)
            return false;
        list_push(graph->arena, &builder->given, node);
        list_push(graph->arena, &builder->trip.carried, node);
    }
    return true;
}

static bool check_carried(struct graph *graph, int place, const struct node *before,
                          const struct node *after)
{
    if (before->dtype != after->dtype)
        return refuse(graph, "carried value %d is %s before a trip, and %s after it", place,
                      dtype_name(before->dtype), dtype_name(after->dtype));
    return before->shape.rank == after->shape.rank ||
           fail(graph->error, ERROR_UNSUPPORTED,
                "a loop that changes the rank of a value that it carries");
}

static bool keeps_extent(const struct builder *builder, struct size before, struct size after)
{
    return size_is(before, after) ||
           (!is_local(after, &builder->body->premises) &&
            size_example(before) == size_example(after) && decide_equal(before, after));
}

static bool find_changing_axes(struct builder *builder)
{
    bool is_settled = true;
    for (int place = 0; place < builder->given.count; place++) {
        const struct node *before = builder->given.items[place],
                          *after = builder->trip.carried.items[place];
        if (before->shape.rank != after->shape.rank && may_peel(builder))
            return ask_to_peel(builder);
        if (!check_carried(builder->graph, place, before, after))
            return false;
        for (int axis = 0; axis < before->shape.rank; axis++) {
            int64_t key = axis_key(builder, place, axis, KEY_INSIDE);
            if (!has_lesson(builder->graph, key) &&
                !keeps_extent(builder, before->shape.dims[axis], after->shape.dims[axis]))
                is_settled = learn_lesson(builder->graph, key);
        }
    }
    return is_settled;
}

static bool build_body(struct builder *builder)
{
    struct graph *graph = builder->graph;
    const struct loop *loop = builder->loop;
    struct size first = keeps_going(loop, loop->starts, SIZE(0));
    builder->body = enter_scope(graph, builder->event, 0);
    bool is_built = begin_body(builder) && loop->build_body(loop->context, &builder->trip) &&
                    find_changing_axes(builder);
    if (is_built) {
        struct size done = size_add(builder->number->self, 1);
        builder->is_counted = size_least(loop->starts) > 0 && size_least(builder->trip.goes_on) > 0;
        set_twice(builder, builder->number, SIZE(0), done);
        set_twice(builder, builder->goes_on, first, keeps_going(loop, builder->trip.goes_on, done));
    } else {

        set_twice(builder, builder->number, SIZE(0), SIZE(0));
        set_twice(builder, builder->goes_on, first, SIZE(0));
    }
    leave_scope(graph);
    return is_built;
}

static struct node *carry_out(struct builder *builder, int place)
{
    struct graph *graph = builder->graph;
    struct node *first = builder->loop->carried.items[place],
                *next = builder->trip.carried.items[place];
    struct variable *variable = builder->variables.items[place];
    struct extents shape = first->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t key = axis_key(builder, place, axis, KEY_INSIDE);
        if (!has_lesson(graph, key))
            continue;
        struct symbol *after = new_datum(graph, builder->event, key + KEY_AFTER, any_extent,
                                         size_example(next->shape.dims[axis]));
        set_twice(builder, table_get(&graph->sizes->data, &key, sizeof key), shape.dims[axis],
                  next->shape.dims[axis]);
        set_twice(builder, after, shape.dims[axis], next->shape.dims[axis]);
        shape.dims[axis] = symbol_size(after);
    }
    if (next != builder->given.items[place]) {
        struct swap swap = {variable, new_variable(graph)};
        list_push(graph->arena, &builder->body->end.tensors,
                  (struct assignment){.variable = swap.b, .node = next});
        list_push(graph->arena, &builder->event->swaps, swap);
    }
    return new_leaf(graph, (struct leaf){variable, builder->event}, first->dtype, shape);
}

// An extent that only the body knows must be the same in every trip.
static bool export_extent(struct builder *builder, int64_t key, struct size *extent)
{
    struct graph *graph = builder->graph;
    struct symbol *symbol =
        new_datum(graph, builder->event, key, any_extent, size_example(*extent));
    set_twice(builder, symbol, SIZE(0), *extent);
    enter_scope(graph, builder->event, 0);
    struct size change =
        size_mul(size_min(builder->number->self, 1), size_sub(symbol->self, *extent));
    bool is_steady = decide_at_most(change, 0) && decide_at_most(0, change);
    leave_scope(graph);
    if (!is_steady)
        return refuse(graph,
                      "a scan output has an extent of %" PRId64 " in one trip, and %" PRId64
                      " in the next",
                      symbol->example, size_example(*extent));
    *extent = symbol_size(symbol);
    return true;
}

static struct size row_pitch(enum dtype dtype, const struct extents *shape)
{
    return size_round_up(extents_count(shape), ROW_ALIGNMENT / (int64_t)dtype_size(dtype));
}

static struct node *stack_rows(struct builder *builder, int place, struct size done)
{
    struct graph *graph = builder->graph;
    struct node *row = builder->trip.rows.items[place];
    struct size pitch =
        size_mul(row_pitch(row->dtype, &row->shape), (int64_t)dtype_size(row->dtype));
    struct size rows = builder->is_counted ? done : size_add(builder->number->self, 1);
    struct assignment assignment = {new_variable(graph), row, true,
                                    size_mul(builder->number->self, pitch), size_mul(rows, pitch)};
    list_push(graph->arena, &builder->body->end.tensors, assignment);
    struct extents shape = row->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (is_local(shape.dims[axis], &builder->body->premises) &&
            !export_extent(builder, axis_key(builder, place, axis, KEY_ROW), &shape.dims[axis]))
            return NULL;
    struct node *padded = new_leaf(graph, (struct leaf){assignment.variable, builder->event},
                                   row->dtype, EXTENTS(done, row_pitch(row->dtype, &shape)));
    return ir_reshape(graph, ir_slice(graph, padded, 1, 0, extents_count(&shape), 1),
                      with_first_axis(done, &shape));
}

static struct size count_trips(struct builder *builder)
{
    const struct loop *loop = builder->loop;
    if (builder->is_counted)
        return size_max(loop->trips, 0);
    struct range range = {0, min64(max64(size_most(loop->trips), 0), INT32_MAX)};
    struct symbol *done =
        new_datum(builder->graph, builder->event, builder->key + KEY_DONE, range, 8);
    set_twice(builder, done, SIZE(0), size_add(builder->number->self, 1));
    return symbol_size(done);
}

// A guess that does not suit the body is better mended, or refused at the load.
static bool may_skip_body(const struct loop *loop)
{
    struct size first = keeps_going(loop, loop->starts, SIZE(0));
    return loop->result_count && loop->result_count == loop->carried.count &&
           (size_example(first) < 1 ||
            (loop->has_true_sizes && size_has_data(first) && size_least(first) < 1));
}

static bool build_loop(struct builder *builder)
{
    struct graph *graph = builder->graph;
    struct loop *loop = builder->loop;
    builder->event = new_event(graph, EVENT_LOOP);
    builder->event->is_limited = loop->is_limited;
    builder->goes_on = new_datum(graph, builder->event, builder->key + KEY_GOES_ON, UNBOUNDED, 1);
    builder->event->test = builder->goes_on->self;
    if (!build_body(builder))
        return may_skip_body(loop) && defer_failure(graph, builder->body);
    if (builder->is_counted && !loop->trips.open && loop->trips.literal > INT32_MAX)
        return fail(graph->error, ERROR_LIMIT_EXCEEDED, "nothing ends the loop within %d trips",
                    INT32_MAX);
    struct size done = count_trips(builder);
    for (int place = 0; place < loop->carried.count; place++)
        if (!(loop->carried.items[place] = carry_out(builder, place)))
            return false;
    for (int place = 0; place < builder->trip.rows.count; place++) {
        list_push(graph->arena, &loop->stacks, stack_rows(builder, place, done));
        if (!loop->stacks.items[place])
            return false;
    }
    return true;
}

static bool all_are_constant(const node_list *nodes)
{
    list_each (node, nodes)
        if (!(*node)->is_constant)
            return false;
    return true;
}

static bool may_unroll(const struct builder *builder)
{
    const struct loop *loop = builder->loop;
    if (loop->never_unrolls || !size_is(loop->starts, 1) || loop->trips.open ||
        loop->trips.literal < 1)
        return false;
    return loop->trips.literal == 1 || (loop->is_constant && all_are_constant(&loop->carried) &&
                                        !has_lesson(builder->graph, builder->key + KEY_UNFOLDED));
}

static bool join_rows(struct graph *graph, struct loop *loop, const node_list *rows, int trips)
{
    int count = rows->count / trips;
    for (int place = 0; place < count; place++) {
        node_list parts = {0};
        for (int trip = 0; trip < trips; trip++) {
            struct node *row = rows->items[trip * count + place];
            list_push(graph->arena, &parts,
                      ir_reshape(graph, row, with_first_axis(SIZE(1), &row->shape)));
        }
        list_push(graph->arena, &loop->stacks, ir_concat(graph, parts.items, parts.count, 0));
        if (!loop->stacks.items[place])
            return false;
    }
    return true;
}

static bool unroll(struct builder *builder)
{
    struct graph *graph = builder->graph;
    struct loop *loop = builder->loop;
    struct trip trip = {.carried = loop->carried, .goes_on = SIZE(1)};
    int done = 0;
    for (; done < loop->trips.literal && !size_is(trip.goes_on, 0); done++) {
        if (done > 0 && (done == MOST_FOLDED_TRIPS || graph->nodes.count > MOST_FOLDED_NODES ||
                         trip.goes_on.open || !all_are_constant(&trip.carried)))
            return learn_lesson(graph, builder->key + KEY_UNFOLDED);
        trip.number = SIZE(done);
        if (!loop->build_body(loop->context, &trip))
            return false;
    }
    return join_rows(graph, loop, &trip.rows, done);
}

bool ir_loop(struct graph *graph, struct loop *loop)
{
    bool is_one_trip = size_is(loop->trips, 1) && size_is(loop->starts, 1) && !loop->never_unrolls;
    struct builder builder = {graph, loop, .key = is_one_trip ? 0 : next_key(graph)};
    if (may_unroll(&builder))
        return unroll(&builder);
    return may_peel(&builder) && has_lesson(graph, builder.key + KEY_PEELED)
               ? peel_first_trip(graph, loop, keeps_going(loop, loop->starts, SIZE(0)))
               : build_loop(&builder);
}
