// Pools of boxes, on every target. An item takes one bin, and one vector of its channels.
#include "codegen/emit/scalar_text.h"
#include "codegen/families/common/scalar_roots.h"
#include "codegen/families/common/sliding.h"

extern const char skeleton_roi_pool[];
extern const struct family roi_pool_family;

enum { WIDTH };
// The boxes decide how many samples a bin has. These go by four.
enum { USUAL_READS = 16, USUAL_WORK = 160 };

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (problem->root->primitive != PRIM_ROI_POOL)
        return false;
    int widest = problem->target->kind == TARGET_CPU ? cpu_width(problem->target) : 4;
    int width = vector_width_for(problem->root->shape.dims[3].literal, widest);
    *schedule = (struct schedule){&roi_pool_family, {width}};
    *preferred = true;
    return true;
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    struct stage stage = {.problem = problem,
                          .schedule = schedule,
                          .operands = {{.use = OPERAND_PLAIN},
                                       {.use = OPERAND_ANY},
                                       {.reads = USUAL_READS},
                                       {.reads = USUAL_READS}}};
    return ir_stage(graph, &stage, root->shape, root->inputs, root->input_count);
}

static void write_roi_pool(struct writer *writer, const struct node *node)
{
    const struct size *in = node->inputs[0]->shape.dims, *out = node->shape.dims;
    int width = node->stage->schedule->values[WIDTH];
    define_value_types(writer, node->dtype);
    writer_define_text(writer, "vec",
                       arena_printf(writer->arena, "VEC(%s, WIDTH)", register_type(node->dtype)));
    writer_define(writer, "IS_MAX", node->stage->problem->root->op == SCALAR_MAX);
    writer_define(writer, "IMAGES", in[0]);
    writer_define(writer, "IN_H", in[1]);
    writer_define(writer, "IN_W", in[2]);
    writer_define(writer, "OUT_H", out[1]);
    writer_define(writer, "OUT_W", out[2]);
    writer_load(writer, "load_input", 0, (struct access){node->inputs[0]->shape, 3, width});
    writer_load(writer, "load_image", 1, scalar_access(node->inputs[1]->shape));
    writer_load(writer, "load_rows", 2, scalar_access(node->inputs[2]->shape));
    writer_load(writer, "load_columns", 3, scalar_access(node->inputs[3]->shape));
    writer_store(writer, "store", (struct access){node->shape, 3, width});
    writer_skeleton(writer, skeleton_roi_pool);
    write_map_grid(writer, size_mul(out[0], size_mul(out[1], out[2])), size_ceil_div(out[3], width),
                   USUAL_WORK);
}

const struct family roi_pool_family = {
    .name = "roi_pool",
    .parameters = {"width"},
    .pick = pick,
    .prepare = prepare,
    .write = write_roi_pool,
};
