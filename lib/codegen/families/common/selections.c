#include "codegen/families/common/selections.h"

#include "base/util.h"
#include "codegen/families/common/scalar_roots.h"

extern const char skeleton_group_alone[], skeleton_group_shared[], skeleton_lane_bits[],
    skeleton_piece_start[], skeleton_piece_subtotals[];

enum { LEAST_GPU_GROUP = 32, MOST_GPU_GROUP = 256, PIECES_IN_SUBTOTAL = 512 };

int selection_group_size(const struct target *target)
{
    if (target->kind == TARGET_CPU)
        return 1;
    // The others give a kernel with barriers and many registers less than their largest group.
    int size = target->kind == TARGET_NVIDIA || target->kind == TARGET_OTHER_GPU
                   ? MOST_GPU_GROUP
                   : 2 * LEAST_GPU_GROUP;
    while (size > LEAST_GPU_GROUP && size > target->max_group_size)
        size /= 2;
    return size;
}

void write_group_helpers(struct writer *writer, const struct target *target)
{
    writer_skeleton(writer,
                    target->kind == TARGET_CPU ? skeleton_group_alone : skeleton_group_shared);
    writer_skeleton(writer, skeleton_lane_bits);
}

int add_piece_counts(struct graph *graph, struct stage subtotals, struct node *counts,
                     struct node **operands)
{
    operands[0] = counts;
    if (!counts || size_at_most(node_count(counts), PIECES_IN_SUBTOTAL))
        return counts != NULL;
    subtotals.is_partial = true;
    operands[1] =
        ir_stage(graph, &subtotals, EXTENTS(size_ceil_div(node_count(counts), PIECES_IN_SUBTOTAL)),
                 &counts, 1);
    return operands[1] ? 2 : 0;
}

void write_subtotals(struct writer *writer, const struct node *node)
{
    writer_define(writer, "FAN", PIECES_IN_SUBTOTAL);
    writer_define(writer, "COUNTS", node_count(node->inputs[0]));
    writer_load(writer, "load_count", 0, scalar_access(node->inputs[0]->shape));
    writer_store(writer, "store", scalar_access(node->shape));
    writer_skeleton(writer, skeleton_piece_subtotals);
    write_map_grid(writer, 1, node_count(node), PIECES_IN_SUBTOTAL);
}

void write_piece_starts(struct writer *writer, const struct node *node, int first)
{
    static const char *const loads[] = {"load_count", "load_subtotal"};
    int levels = node->input_count - first;
    writer_define(writer, "FAN", PIECES_IN_SUBTOTAL);
    writer_define(writer, "LEVELS_OF_COUNTS", levels);
    for (int i = 0; i < levels && i < (int)COUNT_OF(loads); i++)
        writer_load(writer, loads[i], first + i, scalar_access(node->inputs[first + i]->shape));
    writer_skeleton(writer, skeleton_piece_start);
}
