// Attention tiled in local memory, with an online softmax and no score matrix in memory.
#include "codegen/families/common/sliding.h"
#include "codegen/families/gpu/gpu_device.h"

extern const char skeleton_gpu_attention[], skeleton_gpu_attention_fetch[],
    skeleton_gpu_attention_fma[], skeleton_gpu_attention_mma[], skeleton_unroll[];
extern const struct family gpu_attention_family;

enum { TILE_M, TILE_N, SLICES, STAGES };
enum { QUERIES, KEYS, VALUES, SCORES };
enum { PIECE = 16, MAX_DEPTH = 256, MAX_WARPS = 8, MAX_SCHEDULES = 128 };

struct attention {
    struct size batch, queries, keys;
    int64_t depth, value_depth;
    int64_t key_pitch, value_pitch; // in slots
    bool tensor_cores;
};

// Rows are spread over the banks by a swizzle where that is possible and free, or else by padding.
static int64_t pitch_for(int64_t depth, bool tensor_cores)
{
    int64_t slots = round_up(depth, PIECE) / gpu_chunk(tensor_cores);
    return tensor_cores && (slots & (slots - 1)) == 0 ? slots : slots + 1;
}

static struct attention sizes_of(const struct problem *problem)
{
    const struct size *keys = problem->root->inputs[KEYS]->shape.dims;
    const struct size *result = problem->root->shape.dims;
    bool tensor_cores = gpu_may_use_tensor_cores(problem);
    return (struct attention){
        .batch = result[0],
        .queries = result[1],
        .keys = keys[2],
        .depth = keys[1].literal,
        .value_depth = result[2].literal,
        .key_pitch = pitch_for(keys[1].literal, tensor_cores),
        .value_pitch = pitch_for(result[2].literal, tensor_cores),
        .tensor_cores = tensor_cores,
    };
}

static int warps_of(const int *values)
{
    return values[TILE_M] / PIECE * values[SLICES];
}

static struct size groups_of(const struct attention *sizes, const int *values)
{
    return size_mul(sizes->batch, size_ceil_div(sizes->queries, values[TILE_M]));
}

static int64_t buffers_of(const struct attention *sizes, const int *values)
{
    return min64(values[STAGES], ceil_div(size_most(sizes->keys), values[TILE_N]));
}

// Mirrors kernels/gpu/gpu_attention.cl, and leaves room for the portable primitives.
static int64_t local_bytes(const struct problem *problem, const int *values)
{
    struct attention sizes = sizes_of(problem);
    int64_t buffers = buffers_of(&sizes, values);
    int64_t tiles = values[TILE_M] * sizes.key_pitch +
                    buffers * values[TILE_N] * (sizes.key_pitch + sizes.value_pitch);
    if (!sizes.tensor_cores)
        tiles += (int64_t)warps_of(values) * PIECE * (values[TILE_N] / values[SLICES] / 4 + 1);
    int64_t spilled = (round_up(sizes.value_depth, PIECE) + 8) * warps_of(values) * PIECE / 4;
    int64_t exchange = gpu_runs_ptx(problem->target) ? 0 : warps_of(values) * WARP;
    return (max64(tiles, spilled) + exchange) * SLOT_BYTES;
}

static bool is_legal(const struct problem *problem, const int *values)
{
    struct attention sizes = sizes_of(problem);
    int share = values[TILE_N] / values[SLICES];
    int64_t steps = ceil_div(size_typical(sizes.keys), values[TILE_N]);
    return share >= PIECE && share <= 4 * PIECE && warps_of(values) <= MAX_WARPS &&
           warps_of(values) * WARP <= problem->target->max_group_size &&
           values[TILE_M] < 2 * round_up(size_typical(sizes.queries), PIECE) &&
           values[TILE_N] < 2 * round_up(size_typical(sizes.keys), PIECE) &&
           values[STAGES] <= steps + 1 &&
           local_bytes(problem, values) <= gpu_local_bytes(problem->target);
}

// A step takes as long as its slowest part: one warp's work, that of all the warps on a compute
// unit, their reads, or a round trip to memory.
static int64_t estimated_cycles(const struct problem *problem, const int *values)
{
    struct attention sizes = sizes_of(problem);
    int64_t groups =
        ceil_div(size_typical(groups_of(&sizes, values)), problem->target->compute_units);
    int64_t resident = problem->target->chains ? 1 : (220 << 10) / local_bytes(problem, values);
    int64_t waves = ceil_div(groups, resident);
    int64_t width = sizes.depth + sizes.value_depth;
    int64_t a_key = sizes.tensor_cores ? 6 + width / 8 : 6 + width * 3 / 4;
    int64_t a_warp = 300 + a_key * values[TILE_N] / values[SLICES];
    int64_t reads = groups * values[TILE_N] * (sizes.key_pitch + sizes.value_pitch) / 4;
    int64_t busy = max64(groups * warps_of(values) * a_warp / 4, reads);
    int64_t alone = max64(2 * a_warp, 800 / (values[STAGES] - 1));
    return ceil_div(size_typical(sizes.keys), values[TILE_N]) *
           (max64(busy, waves * alone) + busy / 4);
}

static int insert_by_cost(const struct problem *problem, struct schedule *sorted, int count,
                          struct schedule schedule)
{
    if (!is_legal(problem, schedule.values))
        return count;
    int64_t cycles = estimated_cycles(problem, schedule.values);
    int at = count;
    for (; at > 0 && estimated_cycles(problem, sorted[at - 1].values) > cycles; at--)
        sorted[at] = sorted[at - 1];
    sorted[at] = schedule;
    return count + 1;
}

static int legal_schedules(const struct problem *problem, struct schedule sorted[MAX_SCHEDULES])
{
    int count = 0, most_stages = gpu_is_ampere_or_later(problem->target) ? 3 : 2;
    for (int queries = PIECE; queries <= 128; queries *= 2)
        for (int keys = PIECE; keys <= 128; keys *= 2)
            for (int slices = 1; slices <= MAX_WARPS; slices *= 2)
                for (int stages = 2; stages <= most_stages; stages++)
                    count = insert_by_cost(
                        problem, sorted, count,
                        (struct schedule){&gpu_attention_family, {queries, keys, slices, stages}});
    return count;
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (problem->target->kind == TARGET_CPU || problem->root->primitive != PRIM_ATTENTION)
        return false;
    struct attention sizes = sizes_of(problem);
    struct schedule sorted[MAX_SCHEDULES];
    if (max64(sizes.depth, sizes.value_depth) > MAX_DEPTH || !legal_schedules(problem, sorted))
        return false;
    *schedule = sorted[0];
    *preferred = gpu_is_preferred(problem->target);
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule sorted[MAX_SCHEDULES];
    int count = legal_schedules(problem, sorted);
    for (int i = 1; i < count; i++)
        list_push(arena, schedules, sorted[i]);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[KEYS].reads = stage.operands[VALUES].reads =
        (int)ceil_div(size_typical(problem->root->shape.dims[1]), schedule->values[TILE_M]);
    stage.operands[SCORES].use = OPERAND_INLINE;
    return ir_stage(graph, &stage, problem->root->shape, problem->root->inputs, SCORES + 1);
}

static void define_sizes(struct writer *writer, const struct attention *sizes, const int *values)
{
    writer_define(writer, "QUERIES", sizes->queries);
    writer_define(writer, "KEYS", sizes->keys);
    writer_define(writer, "BUFFERS", buffers_of(sizes, values));
    writer_define_divisor(writer, "QUERY_TILES", size_ceil_div(sizes->queries, values[TILE_M]));
    writer_define(writer, "DEPTH", sizes->depth);
    writer_define(writer, "VALUE_DEPTH", sizes->value_depth);
    writer_define(writer, "KEY_PITCH", sizes->key_pitch);
    writer_define(writer, "VALUE_PITCH", sizes->value_pitch);
    writer_define(writer, "KEY_PIECES", values[TILE_N] / values[SLICES] / PIECE);
    writer_define(writer, "VALUE_PIECES", ceil_div(sizes->value_depth, PIECE));
}

static void write_attention(struct writer *writer, const struct node *node)
{
    const int *values = node->stage->schedule->values;
    struct attention sizes = sizes_of(node->stage->problem);
    struct node *const *operands = node->inputs;
    int chunk = gpu_chunk(sizes.tensor_cores);
    define_sizes(writer, &sizes, values);
    gpu_write_operand(writer, 'q', QUERIES, (struct access){operands[QUERIES]->shape, 2, chunk});
    gpu_write_operand(writer, 'k', KEYS, (struct access){operands[KEYS]->shape, 1, chunk});
    gpu_write_operand(writer, 'v', VALUES, (struct access){operands[VALUES]->shape, 2, chunk});
    writer_load(writer, "load_scores", SCORES, (struct access){operands[SCORES]->shape, 2, 2});
    writer_define(writer, "ZEROES_NAN_ROWS", node->stage->problem->root->zeroes_nan_rows);
    writer_store(writer, "store", (struct access){node->shape, 2, 4});
    writer_skeleton(writer, skeleton_unroll);
    gpu_write_primitives(writer, node->stage->problem, sizes.tensor_cores);
    writer_skeleton(writer,
                    sizes.tensor_cores ? skeleton_gpu_attention_mma : skeleton_gpu_attention_fma);
    writer_skeleton(writer, skeleton_gpu_attention_fetch);
    writer_skeleton(writer, skeleton_gpu_attention);
    writer_grid(writer, groups_of(&sizes, values), warps_of(values) * WARP);
}

const struct family gpu_attention_family = {
    .name = "gpu_attention",
    .parameters = {"tile_m", "tile_n", "slices", "stages"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_attention,
};
