// Attention for a few queries, as a stage of a chain. A group has its query's first keys and values
// in registers before the stage that makes the query has ended.
#include "base/chains.h"
#include "codegen/families/common/sliding.h"
#include "codegen/families/gpu/gpu_device.h"
#include "passes/position.h"

extern const char skeleton_gpu_ahead[], skeleton_gpu_decode[], skeleton_unroll[];
extern const struct family gpu_decode_family;

enum { QUERIES, KEYS, VALUES, SCORES };
enum { MOST_QUERIES = 4, WIDTH = 4, FEWEST_LANES = 4 };
// A cache's first class of lengths. Past that, `decode` shares a query among several groups.
enum { FEWEST_KEYS = 16, MOST_KEYS = 5120 };

static int64_t widest_head(const struct node *root)
{
    return max64(root->inputs[KEYS]->shape.dims[1].literal, root->shape.dims[2].literal);
}

static struct size groups_of(const struct node *root)
{
    return size_mul(root->shape.dims[0], root->shape.dims[1]);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    const struct node *root = problem->root;
    const struct target *target = problem->target;
    if (!gpu_is_ampere_or_later(target) || root->primitive != PRIM_ATTENTION ||
        root->shape.dims[1].open || root->shape.dims[1].literal > MOST_QUERIES)
        return false;
    struct size keys = root->inputs[KEYS]->shape.dims[2];
    *schedule = (struct schedule){.family = &gpu_decode_family};
    *preferred = problem->is_in_token && size_typical(keys) >= FEWEST_KEYS &&
                 size_typical(groups_of(root)) <= target->compute_units;
    return widest_head(root) <= WIDTH * WARP && size_least(keys) > 0 &&
           size_most(keys) <= MOST_KEYS && LARGEST_WORKER <= target->max_group_size;
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct stage stage = {problem, schedule, .operands[SCORES].use = OPERAND_INLINE};
    return ir_stage(graph, &stage, problem->root->shape, problem->root->inputs, SCORES + 1);
}

// Those that follow a cache. Any other count would give the same result.
static int64_t count_new_keys(const struct node *root)
{
    const struct node *node = root->inputs[KEYS];
    struct size keys = node->shape.dims[2];
    while (is_affine_view(node))
        node = node->inputs[0];
    if (node->primitive != PRIM_CONCAT || !size_is(node->shape.dims[node->concat_axis], keys))
        return 0;
    struct size count = node->inputs[node->input_count - 1]->shape.dims[node->concat_axis];
    return count.literal <= MOST_QUERIES && size_below(count, keys) ? count.literal : 0;
}

// Returns whether both are settled.
static bool write_keys(struct writer *writer, const struct node *node, const char *const names[2],
                       struct size start, struct size count)
{
    struct access keys = {node->inputs[KEYS]->shape, 1, WIDTH};
    struct access values = {node->inputs[VALUES]->shape, 2, WIDTH};
    bool is_settled =
        writer_load_stretch(writer, names[0], KEYS, keys, &(struct stretch){2, start, count});
    return writer_load_stretch(writer, names[1], VALUES, values,
                               &(struct stretch){1, start, count}) &&
           is_settled;
}

static void write_decode(struct writer *writer, const struct node *node)
{
    static const char *const old_names[] = {"load_old_keys", "load_old_values"};
    static const char *const new_names[] = {"load_new_keys", "load_new_values"};
    const struct problem *problem = node->stage->problem;
    const struct node *root = problem->root;
    int64_t new_keys = count_new_keys(root), lanes = FEWEST_LANES;
    struct size old_keys = size_sub(root->inputs[KEYS]->shape.dims[2], new_keys);
    while (lanes * WIDTH < widest_head(root))
        lanes *= 2;
    writer_define(writer, "QUERIES", root->shape.dims[1]);
    writer_define(writer, "DEPTH", root->inputs[KEYS]->shape.dims[1]);
    writer_define(writer, "VALUE_DEPTH", root->shape.dims[2]);
    writer_define(writer, "LANES", lanes);
    writer_define(writer, "OLD_KEYS", old_keys);
    writer_define(writer, "NEW_KEYS", new_keys);
    writer_define(writer, "ZEROES_NAN_ROWS", root->zeroes_nan_rows);
    writer_define(writer, "OLD_ARE_SETTLED",
                  write_keys(writer, node, old_names, SIZE(0), old_keys));
    if (new_keys)
        write_keys(writer, node, new_names, old_keys, SIZE(new_keys));
    writer_load(writer, "load_queries", QUERIES,
                (struct access){node->inputs[QUERIES]->shape, 2, WIDTH});
    writer_load(writer, "load_scores", SCORES, (struct access){node->inputs[SCORES]->shape, 2, 1});
    writer_store(writer, "store", (struct access){node->shape, 2, 1});
    writer_skeleton(writer, skeleton_unroll);
    gpu_write_primitives(writer, problem, false);
    writer_skeleton(writer, skeleton_gpu_ahead);
    writer_skeleton(writer, skeleton_gpu_decode);
    writer_grid(writer, groups_of(root), LARGEST_WORKER);
    writer_reads_ahead(writer);
}

const struct family gpu_decode_family = {
    .name = "gpu_decode",
    .pick = pick,
    .prepare = prepare,
    .write = write_decode,
};
