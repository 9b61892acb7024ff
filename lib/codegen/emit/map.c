#include "codegen/emit/map.h"

#include "base/util.h"
#include "codegen/emit/members.h"
#include "codegen/writer.h"

enum { STEP_TAG = 1, ROW_TAG = 2 };

enum { STEP_OVERHEAD = 2, ROW_OVERHEAD = 8 };

// The innermost axes in memory make up a row.
struct split {
    unsigned row_axes;
    int64_t length;
    int width;
};

static struct emitter emit_step(struct writer *writer, struct split split)
{
    const struct kernel *kernel = writer->kernel;
    struct emitter emitter = emitter_for(writer, split.width);
    emitter.loop_tags = writer->target->kind == TARGET_CPU ? STEP_TAG : STEP_TAG | ROW_TAG;
    int64_t rows = shape_count(&kernel->space) / split.length;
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

// Overlapping vectors would be stored by two items, so a GPU takes only widths that divide a row.
static void try_widths(struct writer *writer, struct split split, struct candidate *best)
{
    bool is_cpu = writer->target->kind == TARGET_CPU;
    int widest = is_cpu ? (int)min64(max64(writer->target->float_width, 4), 16) : 4;
    for (split.width = widest; split.width >= 1; split.width /= 2) {
        if (split.width > split.length || (!is_cpu && split.length % split.width != 0))
            continue;
        struct emitter emitter = emit_step(writer, split);
        int64_t row_cost = (emitter.cost + STEP_OVERHEAD) * ceil_div(split.length, split.width);
        double cost = (double)(row_cost + (is_cpu ? ROW_OVERHEAD : 0)) / (double)split.length;
        if (best->cost > 0 && cost >= best->cost)
            return;
        *best = (struct candidate){split, emitter, cost};
    }
}

// Writes the step for each way of splitting the space, and keeps the cheapest.
void write_map(struct writer *writer)
{
    const struct kernel *kernel = writer->kernel;
    struct split split = {0, 1, 1};
    struct candidate best = {.split = split};
    for (int i = kernel->space.rank - 1; i >= 0; i--) {
        int axis = kernel->order.axes[i];
        split.row_axes |= 1U << axis;
        split.length *= kernel->space.dims[axis];
        if (kernel->space.dims[axis] > 1)
            try_widths(writer, split, &best);
    }
    if (split.length == 1)
        try_widths(writer, split, &best);
    writer->kind = "map";
    emitter_finish(&best.emitter, "void OWN(compute)(PARAMS, int row, int step)");
    write_map_grid(writer, split.length / best.split.length,
                   ceil_div(best.split.length, best.split.width),
                   best.emitter.cost + STEP_OVERHEAD);
}
