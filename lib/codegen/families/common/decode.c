// Attention for a few queries, on every target: the tiles of the other families would be mostly
// empty. Where the keys are taken in chunks, a second launch merges those.
#include "codegen/emit/dialect.h"
#include "codegen/families/common/sliding.h"
#include "passes/attention.h"

extern const char skeleton_decode[], skeleton_decode_cpu[], skeleton_decode_gpu[],
    skeleton_decode_whole[], skeleton_decode_partial[], skeleton_decode_merge[], skeleton_unroll[],
    skeleton_sum_of_lanes[];
extern const struct family decode_family;

enum { CHUNK, ITEMS };
enum { QUERIES, KEYS, VALUES, SCORES };
enum { ATTEND, MERGE };
enum { MOST_QUERIES = 4, MOST_ROWS = 8, MOST_DEPTH = 256, FEWEST_KEYS = 16 };
// On NVIDIA a second launch costs more than it saves, throughout a cache's first class of lengths.
enum { CPU_CHUNK = 128, GPU_CHUNK = 512, NVIDIA_WHOLE_KEYS = 5120 };

struct decode {
    struct size batch, keys;
    int64_t queries, depth, value_depth;
    int width;
};

static struct decode decode_of(const struct problem *problem)
{
    const struct size *keys = problem->root->inputs[KEYS]->shape.dims;
    const struct size *result = problem->root->shape.dims;
    int width = problem->target->kind == TARGET_CPU ? cpu_width(problem->target) : 4;
    return (struct decode){result[0],       keys[2],           result[1].literal,
                           keys[1].literal, result[2].literal, width};
}

// A chunk is no longer than whole vectors, or whole passes, of the most keys.
static struct schedule schedule_for(const struct problem *problem, int64_t chunk, int64_t items)
{
    struct decode decode = decode_of(problem);
    chunk = min64(chunk, round_up(size_most(decode.keys), max64(items, decode.width)));
    return (struct schedule){&decode_family, {(int)chunk, (int)items}};
}

static struct schedule usual_schedule(const struct problem *problem)
{
    const struct target *target = problem->target;
    if (target->kind == TARGET_CPU)
        return schedule_for(problem, CPU_CHUNK, 1);
    bool is_nvidia = target->kind == TARGET_NVIDIA;
    bool is_whole = is_nvidia && size_most(decode_of(problem).keys) <= NVIDIA_WHOLE_KEYS;
    return schedule_for(problem, is_whole ? NVIDIA_WHOLE_KEYS : GPU_CHUNK,
                        min64(is_nvidia ? 256 : 64, target->max_group_size));
}

static bool is_legal(const struct problem *problem, int64_t items)
{
    struct decode decode = decode_of(problem);
    int64_t local_bytes = items * (4 * MOST_ROWS + 24) + MOST_ROWS * round_up(decode.depth, 4) * 4;
    return problem->target->kind == TARGET_CPU ||
           (items <= problem->target->max_group_size && 4 * items >= decode.value_depth &&
            local_bytes < problem->target->local_bytes);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (problem->root->primitive != PRIM_ATTENTION || problem->root->shape.dims[1].open)
        return false;
    struct decode decode = decode_of(problem);
    *schedule = usual_schedule(problem);
    *preferred = size_typical(decode.keys) >= FEWEST_KEYS;
    return decode.queries <= MOST_QUERIES &&
           max64(decode.depth, decode.value_depth) <= MOST_DEPTH &&
           is_legal(problem, schedule->values[ITEMS]);
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known = usual_schedule(problem);
    bool is_cpu = problem->target->kind == TARGET_CPU;
    for (int chunk = 32; chunk <= 512; chunk *= 4)
        for (int items = is_cpu ? 1 : 32; items <= (is_cpu ? 1 : min64(chunk, 256)); items *= 2)
            if (is_legal(problem, items))
                schedules_add(arena, schedules, &known, schedule_for(problem, chunk, items));
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct decode decode = decode_of(problem);
    const struct node *root = problem->root;
    struct stage attend = {problem, schedule, ATTEND, .operands[SCORES].use = OPERAND_INLINE};
    if (size_at_most(decode.keys, schedule->values[CHUNK]))
        return ir_stage(graph, &attend, root->shape, root->inputs, SCORES + 1);
    attend.is_partial = true;
    struct extents shape =
        EXTENTS(decode.batch, decode.queries, size_ceil_div(decode.keys, schedule->values[CHUNK]),
                round_up(decode.value_depth, decode.width) + decode.width);
    struct node *chunks = ir_stage(graph, &attend, shape, root->inputs, SCORES + 1);
    struct stage merge = {problem, schedule, MERGE,
                          .operands = {{OPERAND_DENSE, STORAGE_SINGLE, 0}}};
    return ir_stage(graph, &merge, root->shape, &chunks, 1);
}

// Heads that share their keys share a group too, as long as that leaves the device enough groups.
static int heads_in_a_group(const struct problem *problem, const struct decode *decode,
                            struct size chunks)
{
    int64_t groups = size_typical(size_mul(decode->batch, chunks));
    // A row takes seven of an item's registers.
    int rows = has_narrow_integers(problem->target) ? MOST_QUERIES : MOST_ROWS;
    for (int heads = rows / (int)decode->queries; heads > 1; heads--)
        if (groups / heads >= problem->target->compute_units &&
            heads_share_keys(problem->root, heads))
            return heads;
    return 1;
}

static void write_attend(struct writer *writer, const struct node *node,
                         const struct decode *decode)
{
    const struct problem *problem = node->stage->problem;
    const int *values = node->stage->schedule->values;
    bool is_cpu = problem->target->kind == TARGET_CPU, is_partial = node->stage->is_partial;
    struct size chunks = is_partial ? node->shape.dims[2] : SIZE(1);
    int heads = heads_in_a_group(problem, decode, chunks), width = decode->width;
    struct node *const *operands = node->inputs;
    writer_define(writer, "HEADS", heads);
    writer_define(writer, "KEYS", decode->keys);
    writer_define(writer, "CHUNK_KEYS", values[CHUNK]);
    writer_define_divisor(writer, "CHUNKS", chunks);
    writer_load(writer, "load_queries", QUERIES,
                (struct access){operands[QUERIES]->shape, 2, width});
    writer_load(writer, "load_keys", KEYS, (struct access){operands[KEYS]->shape, 1, width});
    writer_load(writer, "load_values", VALUES, (struct access){operands[VALUES]->shape, 2, width});
    writer_load(writer, "load_scores", SCORES,
                (struct access){operands[SCORES]->shape, 2, is_cpu ? width : 1});
    writer_skeleton(writer, is_partial ? skeleton_decode_partial : skeleton_decode_whole);
    if (is_cpu) {
        writer_skeleton(writer, skeleton_sum_of_lanes);
    } else {
        writer_define(writer, "IS_CRAMPED", has_narrow_integers(problem->target));
        writer_define_repeat(writer, "EACH_ROW", heads * decode->queries);
    }
    writer_skeleton(writer, is_cpu ? skeleton_decode_cpu : skeleton_decode_gpu);
    writer_grid(writer, size_mul(size_div(decode->batch, heads), chunks), values[ITEMS]);
}

static void write_merge(struct writer *writer, const struct node *node, const struct decode *decode)
{
    struct extents chunks = node->inputs[0]->shape;
    writer_define(writer, "CHUNKS", chunks.dims[2]);
    writer_load(writer, "load_chunk", 0, (struct access){chunks, 3, decode->width});
    writer_skeleton(writer, skeleton_decode_merge);
    write_map_grid(writer, size_mul(decode->batch, decode->queries),
                   ceil_div(decode->value_depth, decode->width), 32 * size_typical(chunks.dims[2]));
}

static void write_decode(struct writer *writer, const struct node *node)
{
    struct decode decode = decode_of(node->stage->problem);
    writer_define(writer, "QUERIES", decode.queries);
    writer_define(writer, "DEPTH", decode.depth);
    writer_define(writer, "VALUE_DEPTH", decode.value_depth);
    writer_define(writer, "WIDTH", decode.width);
    writer_define(writer, "ZEROES_NAN_ROWS", node->stage->problem->root->zeroes_nan_rows);
    writer_store(writer, "store", (struct access){node->shape, node->shape.rank - 1, decode.width});
    writer_skeleton(writer, skeleton_unroll);
    writer_skeleton(writer, skeleton_decode);
    (node->stage->step == ATTEND ? write_attend : write_merge)(writer, node, &decode);
}

const struct family decode_family = {
    .name = "decode",
    .parameters = {"chunk", "group_items"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_decode,
};
