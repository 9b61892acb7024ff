// A row or two by a transposed tensor that arrives at run time, as where a decoder's scores are an
// output. Packing that tensor would take longer than the product.
#include "codegen/families/common/sliding.h"
#include "graph/query.h"

extern const char skeleton_cpu_dots[], skeleton_sum_of_lanes[], skeleton_unroll[];
extern const struct family cpu_dots_family;

enum { MOST_ROWS = 2, MOST_DEPTH = 256 };

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    const struct node *root = problem->root;
    if (problem->target->kind != TARGET_CPU || root->primitive != PRIM_MATMUL ||
        (root->dtype != DTYPE_F32 && root->dtype != DTYPE_F16))
        return false;
    const struct node *right = root->inputs[1];
    struct size rows = root->shape.dims[1], depth = right->shape.dims[1];
    *schedule = (struct schedule){.family = &cpu_dots_family};
    *preferred = lies_along_depth(right) && depth.literal >= cpu_width(problem->target);
    return !node_shows_constant(right) && !rows.open && rows.literal <= MOST_ROWS && !depth.open &&
           depth.literal <= MOST_DEPTH;
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[0].reads =
        (int)ceil_div(size_typical(root->shape.dims[2]), cpu_width(problem->target));
    stage.operands[1].reads = (int)root->shape.dims[1].literal;
    return ir_stage(graph, &stage, root->shape, root->inputs, 2);
}

static void write_dots(struct writer *writer, const struct node *node)
{
    const struct size *dims = node->shape.dims;
    int width = cpu_width(node->stage->problem->target);
    int64_t depth = node->inputs[1]->shape.dims[1].literal;
    writer_define(writer, "WIDTH", width);
    writer_define(writer, "LEFT_ROWS", dims[1]);
    writer_define(writer, "COLUMNS", dims[2]);
    writer_define(writer, "DEPTH_VECTORS", ceil_div(depth, width));
    writer_load(writer, "load_left", 0, (struct access){node->inputs[0]->shape, 2, width});
    writer_load(writer, "load_right", 1, (struct access){node->inputs[1]->shape, 1, width});
    writer_store(writer, "store", (struct access){node->shape, 2, width});
    writer_skeleton(writer, skeleton_unroll);
    writer_skeleton(writer, skeleton_sum_of_lanes);
    writer_skeleton(writer, skeleton_cpu_dots);
    write_map_grid(writer, size_mul(dims[0], dims[1]), size_ceil_div(dims[2], width),
                   depth * width);
}

const struct family cpu_dots_family = {
    .name = "cpu_dots",
    .pick = pick,
    .prepare = prepare,
    .write = write_dots,
};
