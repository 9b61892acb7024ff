// Pools, convolutions and products by their definitions, for any dtype and target. It serves where
// no other family applies, and as what `opfuse verify` holds the others against.
#include "base/util.h"
#include "codegen/emit/scalar_text.h"
#include "codegen/families.h"
#include "codegen/families/common/scalar_roots.h"
#include "codegen/families/common/words.h"
#include "graph/query.h"
#include "graph/scalar.h"

extern const char skeleton_plain_window[], skeleton_plain_conv[], skeleton_plain_pool[],
    skeleton_plain_matmul[];

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    *schedule = (struct schedule){.family = &plain_family};
    *preferred = false;
    return !problem->inner && problem->root->primitive != PRIM_ATTENTION;
}

static int reads_of(const struct node *root, int operand)
{
    int64_t flops = size_typical(problem_flops(&(struct problem){.root = root}));
    return (int)min64(flops / max64(typical_count(root->inputs[operand]), 1), 1 << 16);
}

// By its definition a sort, a running sum or a scatter is one loop, which could not be sliced.
static struct node *prepare_as_usual(struct graph *graph, const struct problem *problem)
{
    struct schedule *usual = arena_new(graph->arena, struct schedule, 1);
    default_schedule(problem, usual, &(bool){0});
    return usual->family->prepare(graph, problem, usual);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    if (root->primitive > PRIM_ATTENTION)
        return prepare_as_usual(graph, problem);
    struct stage stage = {.problem = problem, .schedule = schedule};
    for (int i = 0; i < root->input_count; i++)
        stage.operands[i].reads = reads_of(root, i);
    return ir_stage(graph, &stage, root->shape, root->inputs, root->input_count);
}

static void define_pair(struct writer *writer, const char *name, const struct size *pair)
{
    writer_define(writer, arena_printf(writer->arena, "%s_H", name), pair[0]);
    writer_define(writer, arena_printf(writer->arena, "%s_W", name), pair[1]);
}

static void write_window(struct writer *writer, const struct node *root,
                         const struct window *window, const char *skeleton)
{
    struct size channels = root->shape.dims[3], pixels = size_div(node_count(root), channels);
    define_pair(writer, "IN", &root->inputs[0]->shape.dims[1]);
    define_pair(writer, "OUT", &root->shape.dims[1]);
    define_pair(writer, "SIZE", EXTENTS(window->size[0], window->size[1]).dims);
    define_pair(writer, "STRIDE", EXTENTS(window->stride[0], window->stride[1]).dims);
    define_pair(writer, "DILATION", EXTENTS(window->dilation[0], window->dilation[1]).dims);
    define_pair(writer, "PAD", window->pad_before);
    writer_load(writer, "load_input", 0, scalar_access(root->inputs[0]->shape));
    writer_store(writer, "store", scalar_access(EXTENTS(pixels, channels)));
    writer_skeleton(writer, skeleton_plain_window);
    writer_skeleton(writer, skeleton);
    write_map_grid(
        writer, pixels, channels,
        size_div(problem_flops(&(struct problem){.root = root}), node_count(root)).literal * 2);
}

static void write_conv(struct writer *writer, const struct node *node)
{
    const struct node *root = node->stage->problem->root;
    const struct shape filters = example_shape(&root->inputs[1]->shape);
    const int64_t *weights = filters.dims;
    writer_define(writer, "CHANNELS", weights[1]);
    writer_define(writer, "GROUP_OUTPUTS", weights[0] / root->conv.groups);
    writer_load(writer, "load_weight", 1,
                scalar_access(EXTENTS(weights[0], weights[1], weights[2] * weights[3])));
    padding_define(writer, node, 2);
    write_window(writer, root, &root->conv.window, skeleton_plain_conv);
}

static void write_pool(struct writer *writer, const struct node *node)
{
    const struct node *root = node->stage->problem->root;
    const struct window *window = &root->pool.window;
    const struct size *in = root->inputs[0]->shape.dims;
    enum scalar_op op = root->pool.kind == POOL_MAX ? SCALAR_MAX : SCALAR_ADD;
    define_combine(writer, op, root->dtype);
    writer_define_text(writer, "IDENTITY",
                       literal_text(writer->arena, root->dtype, scalar_identity(op, root->dtype)));
    writer_define(writer, "AVERAGES", root->pool.kind != POOL_MAX);
    writer_define(writer, "COUNTS_PADDING", root->pool.kind == POOL_AVERAGE_PADDED);
    define_pair(writer, "PADDED_END",
                (struct size[]){size_add(in[1], window->pad_after[0]),
                                size_add(in[2], window->pad_after[1])});
    write_window(writer, root, window, skeleton_plain_pool);
}

static void write_matmul(struct writer *writer, const struct node *node)
{
    const struct node *root = node->stage->problem->root;
    const struct size *left = root->inputs[0]->shape.dims;
    struct size rows = size_mul(left[0], left[1]), columns = root->shape.dims[2];
    writer_define(writer, "HEIGHT", left[1]);
    writer_define(writer, "DEPTH", left[2]);
    writer_load(writer, "load_left", 0, scalar_access(EXTENTS(rows, left[2])));
    writer_load(writer, "load_right", 1, scalar_access(root->inputs[1]->shape));
    writer_store(writer, "store", scalar_access(EXTENTS(rows, columns)));
    writer_skeleton(writer, skeleton_plain_matmul);
    write_map_grid(writer, rows, columns, 4 * size_typical(left[2]));
}

static void write_plain(struct writer *writer, const struct node *node)
{
    static void (*const writers[])(struct writer *, const struct node *) = {
        [PRIM_POOL] = write_pool,
        [PRIM_CONV] = write_conv,
        [PRIM_MATMUL] = write_matmul,
    };
    const struct node *root = node->stage->problem->root;
    writer->kind = arena_printf(writer->arena, "plain_%s", primitive_name(root->primitive));
    if (has_words(root))
        words_define(writer, node->stage->problem);
    else
        define_value_types(writer, root->dtype);
    writer_define_text(writer, "TERM(a, b)",
                       has_words(root) ? "PORTABLE_DOT(a, b)" : "((a) * (b))");
    writers[root->primitive](writer, node);
}

const struct family plain_family = {
    .name = "plain",
    .method = METHOD_DIRECT,
    .takes_words = true,
    .pick = pick,
    .prepare = prepare,
    .write = write_plain,
};
