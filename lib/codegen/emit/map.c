#include "codegen/emit/map.h"

#include "base/chains.h"
#include "base/util.h"
#include "codegen/emit/members.h"
#include "codegen/writer.h"

enum { STEP_TAG = 1, ROW_TAG = 2 };

enum { STEP_OVERHEAD = 2, ROW_OVERHEAD = 8 };

// The innermost axes in memory make up a row.
struct split {
    unsigned row_axes;
    struct size length;
    int width;
};

static struct emitter emit_step(struct writer *writer, struct split split)
{
    const struct kernel *kernel = writer->kernel;
    struct emitter emitter = emitter_for(writer, split.width);
    emitter.loop_tags = writer->target->kind == TARGET_CPU ? STEP_TAG : STEP_TAG | ROW_TAG;
    struct size rows = size_div(extents_count(&kernel->space), split.length);
    struct position position = {{0}};
    position_unflatten(emitter.indices, index_variable(emitter.indices, "row", rows, ROW_TAG),
                       &kernel->space, &kernel->order, ~split.row_axes, &position);
    position_unflatten(emitter.indices, emit_lanes(&emitter, "step", split.length, STEP_TAG),
                       &kernel->space, &kernel->order, split.row_axes, &position);
    emit_members(&emitter, &position, (struct expression){0});
    return emitter;
}

struct candidate {
    struct split split;
    struct emitter emitter;
    double cost; // for each element
};

// A chain has few items at once, so each takes more of a large space.
static int widest_step(const struct writer *writer)
{
    const struct target *target = writer->target;
    if (target->kind == TARGET_CPU)
        return (int)min64(max64(target->float_width, 4), 16);
    int64_t one_turn = (int64_t)target->compute_units * LARGEST_WORKER * 4;
    return target->chains && size_typical(extents_count(&writer->kernel->space)) > one_turn ? 8 : 4;
}

// Overlapping vectors would be stored by two items, so a GPU takes only widths that divide a row.
static void try_widths(struct writer *writer, struct split split, struct candidate *best)
{
    bool is_cpu = writer->target->kind == TARGET_CPU;
    for (split.width = widest_step(writer); split.width >= 1; split.width /= 2) {
        if (split.width > size_most(split.length) ||
            (!is_cpu && !size_divides(split.width, split.length, NULL)))
            continue;
        struct emitter emitter = emit_step(writer, split);
        int64_t length = size_typical(split.length);
        int64_t row_cost = (emitter.cost + STEP_OVERHEAD) * ceil_div(length, split.width);
        double cost = (double)(row_cost + (is_cpu ? ROW_OVERHEAD : 0)) / (double)length;
        if (best->cost > 0 && cost >= best->cost)
            return;
        *best = (struct candidate){split, emitter, cost};
    }
}

static void finish_step(struct writer *writer, const struct candidate *best)
{
    struct split split = best->split;
    if (size_at_most(split.width, split.length)) {
        emitter_finish(&best->emitter, "void OWN(compute)(PARAMS, int row, int step)");
        return;
    }
    struct emitter narrow = emit_step(writer, (struct split){split.row_axes, split.length, 1});
    finish_wide_and_narrow(&best->emitter, &narrow, "step", split.length, split.length);
}

// Writes the step for each way of splitting the space, and keeps the cheapest.
void write_map(struct writer *writer)
{
    const struct kernel *kernel = writer->kernel;
    struct split split = {0, SIZE(1), 1};
    struct candidate best = {.split = split};
    for (int i = kernel->space.rank - 1; i >= 0; i--) {
        int axis = kernel->order.axes[i];
        split.row_axes |= 1U << axis;
        split.length = size_mul(split.length, kernel->space.dims[axis]);
        if (!size_is(kernel->space.dims[axis], 1))
            try_widths(writer, split, &best);
    }
    if (size_is(split.length, 1))
        try_widths(writer, split, &best);
    writer->kind = "map";
    finish_step(writer, &best);
    write_map_grid(writer, size_div(split.length, best.split.length),
                   size_ceil_div(best.split.length, best.split.width),
                   best.emitter.cost + STEP_OVERHEAD);
}
