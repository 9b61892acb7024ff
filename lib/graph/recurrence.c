#include "graph/recurrence.h"

#include "base/util.h"
#include "graph/checks.h"
#include "graph/flow/control.h"

// One work-group reads all of a side's weights at every step, so they must stay in a cache.
enum { MOST_BATCH = 4, MOST_WEIGHTS = 1 << 18 };
// In multiply-adds. A step of a tiny layer still takes the time of its activations.
enum { MOST_GROUP_WORK = 1 << 24, LEAST_STEP_WORK = 1 << 13 };

const char *cell_name(enum cell_kind cell)
{
    static const char *const names[] = {"rnn", "gru", "lstm"};
    return names[cell];
}

int64_t recurrence_most_steps(const struct node *weights, struct size batch)
{
    int64_t count = size_mul(weights->shape.dims[1], weights->shape.dims[2]).literal;
    if ((weights->dtype != DTYPE_F32 && weights->dtype != DTYPE_F16) || count < 1 ||
        count > MOST_WEIGHTS || batch.open || batch.literal < 1 || batch.literal > MOST_BATCH)
        return 0;
    return MOST_GROUP_WORK / max64(count * batch.literal, LEAST_STEP_WORK);
}

// Takes `count` steps from `first`, which must be at least one.
static bool take_steps(struct graph *graph, struct recurrence *part, struct size first,
                       struct size count)
{
    struct node *inputs[] = {ir_slice(graph, part->given, 1, first, count, 1), part->weights,
                             part->state, part->bias};
    const struct size *dims = part->state->shape.dims;
    if (!inputs[RECURRENCE_GIVEN])
        return false;
    struct node *states = checked_node(graph, PRIM_RECURRENCE, part->given->dtype,
                                       EXTENTS(dims[0], count, dims[1], dims[2]), inputs,
                                       RECURRENCE_BIAS + (part->cell == CELL_GRU));
    if (is_computed(states))
        states->cell = part->cell;
    part->state =
        ir_reshape(graph, ir_slice(graph, states, 1, size_sub(count, 1), 1, 1), part->state->shape);
    part->steps =
        ir_transpose(graph, ir_slice(graph, states, 3, 0, part->weights->shape.dims[1], 1),
                     (const int[]){1, 0, 2, 3});
    return part->state && part->steps;
}

struct chunks {
    struct graph *graph;
    const struct recurrence *whole;
    struct size steps;
    int64_t most;
};

// A loop's rows have one shape, so the last chunk's are padded.
static bool build_chunk(void *context, struct trip *trip)
{
    const struct chunks *chunks = context;
    struct graph *graph = chunks->graph;
    struct recurrence part = *chunks->whole;
    struct size first = size_mul(trip->number, chunks->most);
    struct size count =
        size_min(size_within(size_sub(chunks->steps, first), 1, INT64_MAX), chunks->most);
    part.state = trip->carried.items[0];
    if (!take_steps(graph, &part, first, count))
        return false;
    trip->carried.items[0] = part.state;
    struct size missing = size_sub(size_min(chunks->steps, chunks->most), count);
    if (part.wants_steps)
        list_push(graph->arena, &trip->rows, ir_add_zeros(graph, part.steps, 0, missing));
    return graph->error->code == ERROR_NONE;
}

static struct node *join_chunks(struct graph *graph, struct node *stack, struct size steps)
{
    const struct size *dims = stack->shape.dims;
    struct extents joined = EXTENTS(size_mul(dims[0], dims[1]), dims[2], dims[3], dims[4]);
    return ir_slice(graph, ir_reshape(graph, stack, joined), 0, 0, steps, 1);
}

bool build_recurrence(struct graph *graph, struct recurrence *recurrence)
{
    struct size steps = recurrence->given->shape.dims[1];
    int64_t most = recurrence_most_steps(recurrence->weights, recurrence->given->shape.dims[2]);
    if (size_least(steps) > 0 && size_most(steps) <= most)
        return take_steps(graph, recurrence, SIZE(0), steps);
    struct chunks chunks = {graph, recurrence, steps, most};
    struct loop loop = {size_ceil_div(steps, most), SIZE(1), .build_body = build_chunk,
                        .context = &chunks};
    list_push(graph->arena, &loop.carried, recurrence->state);
    if (!ir_loop(graph, &loop))
        return false;
    recurrence->state = loop.carried.items[0];
    if (recurrence->wants_steps)
        recurrence->steps = join_chunks(graph, loop.stacks.items[0], steps);
    return graph->error->code == ERROR_NONE;
}
