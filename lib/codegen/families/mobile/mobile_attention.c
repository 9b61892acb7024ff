// Attention with an online softmax on Adreno and Intel, which stores no scores. Its two tiles do
// not fit a Mali's 64 registers.
#include "codegen/families/common/channel_grid.h"
#include "codegen/families/mobile/mobile_traffic.h"

extern const char skeleton_mobile_attention[], skeleton_unroll[];
extern const struct family mobile_attention_family;

enum { ITEMS };
enum { QUERIES, KEYS, VALUES, SCORES };
enum { WIDTH = 4, MOST_VALUE_DEPTH = 128, USUAL_ITEMS = 128, LOCAL_BYTES_OF_AN_ITEM = 80 };

struct attention {
    struct size batch, queries, keys;
    int64_t depth, value_depth;
    int team; // the items that share four queries
};

static struct attention attention_of(const struct problem *problem)
{
    const struct size *keys = problem->root->inputs[KEYS]->shape.dims;
    const struct size *result = problem->root->shape.dims;
    int team = vector_width_for(max64(ceil_div(result[2].literal, WIDTH), WIDTH), INT32_MAX);
    return (struct attention){result[0],       result[1],         keys[2],
                              keys[1].literal, result[2].literal, team};
}

static struct size query_tiles(const struct attention *sizes, int items)
{
    return size_ceil_div(sizes->queries, (int64_t)items / sizes->team * WIDTH);
}

static bool is_legal(const struct problem *problem, int items)
{
    return items >= attention_of(problem).team && items <= problem->target->max_group_size &&
           (int64_t)items * LOCAL_BYTES_OF_AN_ITEM <= problem->target->local_bytes;
}

// Scores are written and read, always in single, and so are their weights. Against that stand the
// copies of the operands.
static bool pays(const struct problem *problem, int items)
{
    struct attention sizes = attention_of(problem);
    int64_t keys = size_typical(sizes.keys), pass = (int64_t)sizes.team * WIDTH;
    double batch = (double)size_typical(sizes.batch), queries = (double)size_typical(sizes.queries);
    double all_items = batch * (double)size_typical(query_tiles(&sizes, items)) * items;
    double joined =
        all_items / sizes.team * WIDTH * (double)(round_up(keys, pass) * sizes.depth + keys * pass);
    double scores = batch * queries * (double)keys,
           width = (double)(sizes.depth + sizes.value_depth);
    double copied = batch * (queries * (double)sizes.depth + (double)keys * width);
    double passes = (problem->half ? 6 : 4) - 2 * copied / scores;
    return joining_pays(problem, joined, scores * width, scores, passes) &&
           all_items >= (double)channel_grid_busy_items(problem->target);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    enum target_kind kind = problem->target->kind;
    if ((kind != TARGET_ADRENO && kind != TARGET_INTEL) ||
        problem->root->primitive != PRIM_ATTENTION ||
        attention_of(problem).value_depth > MOST_VALUE_DEPTH)
        return false;
    int items = USUAL_ITEMS;
    while (items > problem->target->max_group_size)
        items /= 2;
    if (!is_legal(problem, items))
        return false;
    *schedule = (struct schedule){&mobile_attention_family, {items}};
    *preferred = pays(problem, items);
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct schedule known;
    if (!pick(problem, &known, &(bool){0}))
        return;
    for (int items = 64; items <= 256; items *= 2)
        if (is_legal(problem, items))
            schedules_add(arena, schedules, &known,
                          (struct schedule){&mobile_attention_family, {items}});
}

static struct node *in_whole_vectors(struct graph *graph, struct node *x)
{
    for (int axis = 1; axis <= 2 && x; axis++)
        x = ir_pad_to_multiple(graph, x, axis, WIDTH);
    return x;
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct node *const *inputs = problem->root->inputs;
    struct node *operands[] = {
        in_whole_vectors(graph, ir_transpose(graph, inputs[QUERIES], (int[]){0, 2, 1})),
        in_whole_vectors(graph, inputs[KEYS]),
        in_whole_vectors(graph, inputs[VALUES]),
        inputs[SCORES],
    };
    struct stage stage = {.problem = problem, .schedule = schedule};
    for (int operand = QUERIES; operand <= VALUES; operand++)
        stage.operands[operand].use = OPERAND_DENSE;
    stage.operands[SCORES].use = OPERAND_INLINE;
    return ir_stage(graph, &stage, problem->root->shape, operands, COUNT_OF(operands));
}

static void write_attention(struct writer *writer, const struct node *node)
{
    static const char *const loads[] = {"load_queries", "load_keys", "load_values", "load_scores"};
    const struct problem *problem = node->stage->problem;
    struct attention sizes = attention_of(problem);
    int items = node->stage->schedule->values[ITEMS];
    struct size tiles = query_tiles(&sizes, items), groups = size_mul(sizes.batch, tiles);
    writer_define(writer, "TEAM", sizes.team);
    writer_define(writer, "QUERIES", sizes.queries);
    writer_define(writer, "KEYS", sizes.keys);
    writer_define(writer, "VALUE_DEPTH", sizes.value_depth);
    writer_define(writer, "PADDED_QUERIES", node->inputs[QUERIES]->shape.dims[2]);
    writer_define(writer, "PADDED_DEPTH", node->inputs[KEYS]->shape.dims[1]);
    writer_define(writer, "PADDED_KEYS", node->inputs[KEYS]->shape.dims[2]);
    writer_define(writer, "ZEROES_NAN_ROWS", problem->root->zeroes_nan_rows);
    writer_define_divisor_up_to(writer, "QUERY_TILES", tiles, groups);
    writer_define_repeat(writer, "EACH_LANE", WIDTH);
    for (int operand = QUERIES; operand <= SCORES; operand++)
        writer_load(writer, loads[operand], operand,
                    (struct access){node->inputs[operand]->shape, 2, WIDTH});
    writer_store(writer, "store", (struct access){node->shape, 2, WIDTH});
    writer_skeleton(writer, skeleton_unroll);
    writer_skeleton(writer, skeleton_mobile_attention);
    writer_grid(writer, groups, items);
}

const struct family mobile_attention_family = {
    .name = "mobile_attention",
    .parameters = {"group_items"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_attention,
};
