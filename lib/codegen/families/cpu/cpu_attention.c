// Attention on a CPU, with an online softmax and no score matrix in memory.
#include "codegen/families/cpu/cpu_tile.h"
#include "passes/position.h"

extern const char skeleton_cpu_attention[], skeleton_unroll[];
extern const struct family cpu_attention_family;

enum { M0, N0, KEY_BLOCK, QUERY_BLOCKS };
enum { QUERIES, KEYS, VALUES, SCORES };
enum { MOST_DEPTH = 512, USUAL_KEY_BLOCK = 128 };

struct attention {
    struct size batch, queries, keys;
    int64_t depth, value_depth;
    int width;
};

static struct attention sizes_of(const struct problem *problem)
{
    const struct node *root = problem->root;
    const struct size *keys = root->inputs[KEYS]->shape.dims, *result = root->shape.dims;
    return (struct attention){result[0],         result[1],
                              keys[2],           keys[1].literal,
                              result[2].literal, cpu_width_for(problem->target, result[2].literal)};
}

// A tile's rows divide a vector, so a panel of queries is whole tiles of rows too.
static int64_t chunk_size(const struct attention *sizes, int n0)
{
    return (int64_t)n0 * sizes->width;
}

// As many as fit a group's private memory.
static int64_t most_chunks(const struct attention *sizes, int64_t chunk)
{
    return max64(
        CPU_STAGE_BYTES / (chunk * (sizes->depth + round_up(sizes->value_depth, chunk)) * 4), 1);
}

static struct size query_blocks(const struct problem *problem, int n0)
{
    struct attention sizes = sizes_of(problem);
    int64_t chunk = chunk_size(&sizes, n0);
    struct size chunks = size_ceil_div(sizes.queries, chunk);
    struct size chunk_work = size_mul(sizes.keys, chunk * (sizes.depth + sizes.value_depth));
    struct size most =
        size_min(most_chunks(&sizes, chunk), size_div(CPU_MOST_GROUP_WORK, chunk_work));
    return cpu_even_shares(problem->target, sizes.batch, size_ceil_div(chunks, size_max(most, 1)),
                           chunks);
}

static struct schedule schedule_for(const struct problem *problem, struct cpu_tile tile,
                                    int64_t key_block)
{
    struct attention sizes = sizes_of(problem);
    key_block = min64(key_block, CPU_STAGE_BYTES / 4 / (sizes.depth + sizes.value_depth));
    int keys = row_block(size_ceil_div(sizes.keys, tile.m0), key_block / tile.m0) * tile.m0;
    return (struct schedule){
        &cpu_attention_family,
        {tile.m0, tile.n0, keys, cpu_block_count(query_blocks(problem, tile.n0))}};
}

static double tile_cycles(const struct attention *sizes, struct cpu_tile tile)
{
    int64_t keys = size_typical(sizes->keys), queries = size_typical(sizes->queries);
    return cpu_tile_cycles(tile, keys, queries) * (double)sizes->depth +
           cpu_tile_cycles(tile, queries, sizes->value_depth) * (double)keys;
}

// The tiles that serve both products, the fastest first.
static int usable_tiles(const struct problem *problem, struct cpu_tile tiles[CPU_MAX_TILES])
{
    struct attention sizes = sizes_of(problem);
    int count = 0,
        all = cpu_tiles(problem->target, size_typical(sizes.keys), sizes.value_depth, 0, 0, tiles);
    for (int i = 0; i < all; i++) {
        struct cpu_tile tile = tiles[i];
        if (sizes.width % tile.m0 != 0)
            continue;
        int at = count++;
        for (; at > 0 && tile_cycles(&sizes, tiles[at - 1]) > tile_cycles(&sizes, tile); at--)
            tiles[at] = tiles[at - 1];
        tiles[at] = tile;
    }
    return count;
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (problem->target->kind != TARGET_CPU || problem->root->primitive != PRIM_ATTENTION)
        return false;
    struct attention sizes = sizes_of(problem);
    struct cpu_tile tiles[CPU_MAX_TILES];
    if (sizes.depth > MOST_DEPTH || sizes.value_depth > MOST_DEPTH || !usable_tiles(problem, tiles))
        return false;
    *schedule = schedule_for(problem, tiles[0], USUAL_KEY_BLOCK);
    // A work-group goes through all the keys. Few queries have few scores, so where that would take
    // long, two products and a softmax cost little memory.
    int64_t chunk = chunk_size(&sizes, tiles[0].n0);
    *preferred = size_most(sizes.queries) > chunk ||
                 chunk * size_most(sizes.keys) * (sizes.depth + sizes.value_depth) <=
                     CPU_MOST_GROUP_WORK / 4;
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct cpu_tile tiles[CPU_MAX_TILES];
    int count = usable_tiles(problem, tiles);
    for (int i = 0; i < min64(count, 2); i++)
        for (int keys = USUAL_KEY_BLOCK / 4; keys <= 2 * USUAL_KEY_BLOCK; keys *= 2)
            schedules_add(arena, schedules,
                          (struct schedule[]){schedule_for(problem, tiles[0], USUAL_KEY_BLOCK)},
                          schedule_for(problem, tiles[i], keys));
}

static bool shows_concat(const struct node *operand)
{
    while (is_affine_view(operand))
        operand = operand->inputs[0];
    return operand->primitive == PRIM_CONCAT && !operand->is_constant;
}

// A group stages its keys and values anyway. A copy of a cache would repeat them for each head.
static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct stage stage = {.problem = problem, .schedule = schedule};
    int reads = (int)size_typical(query_blocks(problem, schedule->values[N0]));
    for (int i = KEYS; i <= VALUES; i++)
        stage.operands[i].reads = shows_concat(problem->root->inputs[i]) ? 0 : reads;
    stage.operands[SCORES].use = OPERAND_INLINE;
    return ir_stage(graph, &stage, problem->root->shape, problem->root->inputs, 4);
}

static void write_attention(struct writer *writer, const struct node *node)
{
    static const struct {
        const char *name;
        int axis;
    } loads[] = {{"load_queries", 2}, {"load_keys", 1}, {"load_values", 2}, {"load_scores", 1}};
    const int *values = node->stage->schedule->values;
    struct attention sizes = sizes_of(node->stage->problem);
    writer_define(writer, "QUERIES", sizes.queries);
    writer_define(writer, "KEYS", sizes.keys);
    writer_define(writer, "DEPTH", sizes.depth);
    writer_define(writer, "VALUE_DEPTH", sizes.value_depth);
    int64_t chunk = chunk_size(&sizes, values[N0]);
    struct size chunks = size_ceil_div(sizes.queries, chunk),
                blocks = query_blocks(node->stage->problem, values[N0]);
    writer_define(writer, "CHUNKS", chunks);
    writer_define(writer, "BLOCKS", blocks);
    writer_define(writer, "MOST_CHUNKS",
                  min64(size_most(size_ceil_div(chunks, blocks)), most_chunks(&sizes, chunk)));
    for (int i = QUERIES; i <= SCORES; i++)
        writer_load(writer, loads[i].name, i,
                    (struct access){node->inputs[i]->shape, loads[i].axis, sizes.width});
    writer_define(writer, "ZEROES_NAN_ROWS", node->stage->problem->root->zeroes_nan_rows);
    writer_store(writer, "store", (struct access){node->shape, 2, sizes.width});
    writer_skeleton(writer, skeleton_unroll);
    cpu_private_panels(writer);
    cpu_write_tile(writer, sizes.width, sizes.depth, true);
    writer_skeleton(writer, skeleton_cpu_attention);
    writer_grid(writer, size_mul(sizes.batch, blocks), 1);
}

const struct family cpu_attention_family = {
    .name = "cpu_attention",
    .parameters = {"m0", "n0", "key_block", "query_blocks"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_attention,
};
