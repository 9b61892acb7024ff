// A recurrence that reads the panels of cpu_gemm, with its state in private memory.
#include "codegen/families/common/recurrence.h"
#include "codegen/families/common/sliding.h"
#include "codegen/families/cpu/cpu_packing.h"

extern const char skeleton_cpu_recurrence[];
extern const struct family cpu_recurrence_family;

// Enough sums at once to hide the latency of a multiply-add.
enum { MOST_SUMS = 8 };

static struct packing packing_of(const struct layer *layer)
{
    struct cpu_tile tiles[CPU_MAX_TILES];
    cpu_accepted_tiles(layer, false, 1, tiles);
    return cpu_packing(layer, tiles[0].n0);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    *schedule = (struct schedule){.family = &cpu_recurrence_family};
    *preferred = true;
    return problem->target->kind == TARGET_CPU && problem->root->primitive == PRIM_RECURRENCE;
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct layer layer = layer_of(problem, problem->root);
    return recurrence_stage(graph, problem, schedule,
                            pack_panels(graph, &layer, packing_of(&layer)));
}

// Rows that would share a core anyway share one pass over the weights.
static int64_t group_rows(const struct target *target, int64_t sides, int64_t batch)
{
    int64_t rows = 1;
    while (rows < batch && (batch % rows != 0 || sides * batch / rows > cpu_cores(target)))
        rows++;
    return rows;
}

static void write_recurrence(struct writer *writer, const struct node *node)
{
    struct layer layer = layer_of(node->stage->problem, node->stage->problem->root);
    struct packing packing = packing_of(&layer);
    int width = cpu_width_for(layer.target, layer.outputs.literal);
    int64_t in_panel = packing.panel_width.literal / width;
    int64_t panels = ceil_div(layer.outputs.literal, packing.panel_width.literal);
    int64_t sides = node->shape.dims[0].literal, batch = node->shape.dims[2].literal;
    int64_t rows = group_rows(layer.target, sides, batch);
    int in_block = even_block(panels, MOST_SUMS / (in_panel * rows));
    writer_define(writer, "GROUP_ROWS", rows);
    writer_define(writer, "BLOCKS", ceil_div(panels, in_block));
    writer_define(writer, "BLOCK_VECTORS", in_block * in_panel);
    writer_define(writer, "PANELS", panels);
    write_recurrent_cell(writer, node, packing, width, width);
    writer_skeleton(writer, skeleton_cpu_recurrence);
    writer_grid(writer, sides * batch / rows, 1);
}

const struct family cpu_recurrence_family = {
    .name = "cpu_recurrence",
    .pick = pick,
    .prepare = prepare,
    .write = write_recurrence,
};
