// TopK. One launch sorts each chunk of a line into a run of its best k, as pairs of a key and a
// position. Where a line has several chunks, further launches merge the runs two by two.
#include "codegen/families/common/topk.h"

#include "base/util.h"
#include "codegen/emit/scalar_text.h"
#include "codegen/families/common/scalar_roots.h"
#include "graph/scalar.h"
#include "graph/sizes/conditions.h"

extern const char skeleton_topk_pair_narrow[], skeleton_topk_pair_wide[], skeleton_topk_order[],
    skeleton_topk_heap[], skeleton_topk_rank[], skeleton_topk_merge[];
extern const struct family topk_family;

enum { CHUNK, BY_HEAP };
enum { SORT, MERGE };

// The steps down a heap that an item may take, were every element to enter it.
enum { CPU_HEAP_STEPS = 1 << 18, GPU_HEAP_STEPS = 1 << 14 };
// A heap gains on merging only where it keeps a small part of its chunk.
enum { LEAST_HEAP_SHRINKING = 16 };
// Fewer heaps than this would leave a GPU idle.
enum { FEW_HEAPS = 1024, LONGEST_RANKED_LINE = 1 << 14, MOST_RANKING_STEPS = 1 << 28 };
enum { CPU_RANKED_CHUNK = 8, GPU_RANKED_CHUNK = 64 };
// The pairs that an item merges.
enum { CPU_SPAN = 4096, GPU_SPAN = 8, GPU_GROUP_SIZE = 64 };

// Each line's sorted runs. All have `run` pairs but the last, which may have fewer.
struct runs {
    struct size run, kept;
};

static struct size line_count(const struct node *root)
{
    return size_mul(root->shape.dims[0], root->shape.dims[2]);
}

static struct size line_length(const struct node *root)
{
    return root->inputs[0]->shape.dims[1];
}

static int pair_words(const struct node *root)
{
    return dtype_size(root->inputs[0]->dtype) == 8 ? 2 : 1;
}

// What is left of `count` elements when each chunk keeps its best k.
static struct runs best_of_chunks(const struct node *root, struct size count, struct size chunk)
{
    struct size run = size_min(size_min(chunk, count), root->shape.dims[1]);
    struct size kept =
        size_add(size_mul(size_div(count, chunk), run), size_min(size_mod(count, chunk), run));
    return (struct runs){run, size_within(kept, min64(size_least(run), 1), size_most(count))};
}

static struct schedule schedule_of(const struct node *root, int64_t chunk, bool by_heap)
{
    return (struct schedule){&topk_family,
                             {(int)min64(chunk, size_most(line_length(root))), by_heap}};
}

static int64_t longest_heap_chunk(const struct problem *problem)
{
    int levels = 1;
    while (size_most(problem->root->shape.dims[1]) >> levels > 0)
        levels++;
    return (problem->target->kind == TARGET_CPU ? CPU_HEAP_STEPS : GPU_HEAP_STEPS) / levels;
}

// Ranking a whole line takes each element that is kept through all the others.
static bool is_large_sort(const struct node *root)
{
    return size_typical(node_count(root)) > MOST_RANKING_STEPS / size_typical(line_length(root));
}

// Each doubling costs only a pass, so a length from data is planned for at its longest.
static int64_t planned_length(struct size length)
{
    return size_has_data(length) ? size_most(length) : decide_bound(length);
}

static struct schedule usual_schedule(const struct problem *problem)
{
    const struct node *root = problem->root;
    bool is_cpu = problem->target->kind == TARGET_CPU;
    int64_t lines = size_typical(line_count(root)), length = planned_length(line_length(root));
    if (!is_cpu && lines < FEW_HEAPS && length <= LONGEST_RANKED_LINE && !is_large_sort(root))
        return schedule_of(root, length, false);
    int64_t longest = longest_heap_chunk(problem), chunks = ceil_div(length, longest);
    if ((is_cpu || lines * chunks >= FEW_HEAPS) &&
        (chunks == 1 || size_typical(root->shape.dims[1]) * LEAST_HEAP_SHRINKING <= longest))
        return schedule_of(root, ceil_div(length, chunks), true);
    return schedule_of(root, is_cpu ? CPU_RANKED_CHUNK : GPU_RANKED_CHUNK, false);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (problem->root->primitive != PRIM_TOPK)
        return false;
    *schedule = usual_schedule(problem);
    *preferred = true;
    return true;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    const struct node *root = problem->root;
    int64_t heap_chunk = min64(size_most(line_length(root)), longest_heap_chunk(problem));
    list_push(arena, schedules, schedule_of(root, CPU_RANKED_CHUNK, false));
    list_push(arena, schedules, schedule_of(root, GPU_RANKED_CHUNK, false));
    list_push(arena, schedules, schedule_of(root, heap_chunk, true));
    list_push(arena, schedules, schedule_of(root, ceil_div(heap_chunk, 3), true));
}

static struct node *stage_of_runs(struct graph *graph, struct stage stage, struct runs runs,
                                  struct node *const *operands, int operand_count)
{
    const struct node *root = stage.problem->root;
    stage.is_partial = stage.in_place = true;
    struct extents shape = EXTENTS(line_count(root), runs.kept, pair_words(root));
    struct node *node = ir_stage(graph, &stage, shape, operands, operand_count);
    if (node)
        node->dtype = DTYPE_I64;
    return node;
}

// A pair starts with its position, in the low half of a word.
static struct node *positions_of(struct graph *graph, const struct node *root, struct node *pairs)
{
    const struct size *dims = root->shape.dims;
    struct node *words =
        ir_reshape(graph, ir_slice(graph, pairs, 2, 0, 1, 1), EXTENTS(dims[0], dims[2], dims[1]));
    return ir_cast(graph, ir_transpose(graph, words, (int[]){0, 2, 1}), DTYPE_I32);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    int chunk = schedule->values[CHUNK];
    struct stage sort = {problem, schedule, SORT,
                         .operands = {{.reads = schedule->values[BY_HEAP] ? 1 : 16}}};
    if (size_at_most(line_length(root), chunk))
        return ir_stage(graph, &sort, root->shape, root->inputs, 1);
    struct stage merge = {problem, schedule, MERGE, .operands = {{.use = OPERAND_DENSE}}};
    struct runs runs = best_of_chunks(root, line_length(root), SIZE(chunk));
    struct node *pairs = stage_of_runs(graph, sort, runs, root->inputs, 1);
    // There are passes for the longest line. One that finds a single run copies it.
    for (int64_t covered = chunk; pairs && covered < size_most(line_length(root)); covered *= 2) {
        struct runs merged = best_of_chunks(root, line_length(root), SIZE(2 * covered));
        if (2 * covered >= size_most(line_length(root)))
            merged.run = merged.kept = root->shape.dims[1];
        struct size sizes[] = {line_count(root), runs.run, runs.kept, merged.run, merged.kept};
        struct node *operands[] = {pairs, launch_numbers(graph, sizes, COUNT_OF(sizes))};
        pairs = stage_of_runs(graph, merge, merged, operands, 2);
        runs = merged;
    }
    return positions_of(graph, root, pairs);
}

struct node *launches_to_sort(struct graph *graph, const struct stage *owner, struct node *x)
{
    struct node *root = ir_node(graph, PRIM_TOPK, DTYPE_I32, x->shape, &x, 1);
    root->topk_largest = true;
    struct problem *problem = arena_copy(graph->arena, owner->problem, sizeof *problem);
    problem->root = root;
    problem->owner = arena_copy(graph->arena, owner, sizeof *owner);
    struct schedule schedule = usual_schedule(problem);
    return prepare(graph, problem, arena_copy(graph->arena, &schedule, sizeof schedule));
}

static void write_order(struct writer *writer, const struct node *root)
{
    const struct node *x = root->inputs[0];
    bool is_float = dtype_is_float(x->dtype);
    union scalar lowest = scalar_identity(SCALAR_MAX, x->dtype);
    define_value_types(writer, x->dtype);
    writer_define(writer, "IS_FLOAT", is_float);
    writer_define(writer, "LARGEST", root->topk_largest);
    writer_define(writer, "INNER", x->shape.dims[2]);
    writer_define_text(writer, "LOWEST",
                       is_float ? "0" : literal_text(writer->arena, x->dtype, lowest));
    const char *reinterpreted = pair_words(root) == 2 ? "as_ulong(x)" : "as_uint(x)";
    writer_define_text(writer, "BITS_OF(x)", is_float ? reinterpreted : "(KEY)(x)");
    writer_load(writer, "load_input", 0, scalar_access(x->shape));
    writer_skeleton(writer, skeleton_topk_order);
}

// PUT(line, place, pair) yields a pair for the merges, or else a position of the result.
static void write_put(struct writer *writer, const struct node *node)
{
    const char *put = "((global PAIR *)RESULT)[(line) * KEPT + (place)] = (pair)";
    if (node->stage->is_partial) {
        writer_result(writer, "RESULT");
    } else {
        put = "store(ARGS, (uint)(line) / INNER, place, (uint)(line) % INNER, POSITION_OF(pair))";
        writer_store(writer, "store", scalar_access(node->shape));
    }
    writer_define_text(writer, "PUT(line, place, pair)", put);
}

static void write_sort(struct writer *writer, const struct node *node)
{
    const struct node *root = node->stage->problem->root;
    const int *values = node->stage->schedule->values;
    struct size lines = line_count(root), length = line_length(root);
    int64_t chunk = values[CHUNK];
    struct runs runs = best_of_chunks(root, length, SIZE(chunk));
    writer_define(writer, "LENGTH", length);
    writer_define(writer, "RUN", runs.run);
    writer_define(writer, "KEPT", runs.kept);
    write_order(writer, root);
    write_put(writer, node);
    if (values[BY_HEAP]) {
        writer_scratch(writer, "HEAPS", size_mul(size_mul(lines, runs.kept), pair_words(root) * 2));
        writer_skeleton(writer, skeleton_topk_heap);
        write_map_grid(writer, size_ceil_div(length, chunk), lines, 16 * chunk);
    } else {
        writer_skeleton(writer, skeleton_topk_rank);
        write_map_grid(writer, lines, length, 8 * chunk);
    }
}

static void write_merge(struct writer *writer, const struct node *node)
{
    bool is_cpu = writer->target->kind == TARGET_CPU;
    int span = is_cpu ? CPU_SPAN : GPU_SPAN;
    int group_size = is_cpu ? 1 : (int)min64(GPU_GROUP_SIZE, writer->target->max_group_size);
    writer_define(writer, "SPAN", span);
    writer_plain(writer, "runs_at", 0, scalar_access(EXTENTS(node_count(node->inputs[0]))));
    writer_load(writer, "load_size", 1, scalar_access(node->inputs[1]->shape));
    writer_result(writer, "RESULT");
    writer_skeleton(writer, skeleton_topk_merge);
    struct size items = size_mul(node->shape.dims[0], size_ceil_div(node->shape.dims[1], span));
    writer_grid(writer, size_ceil_div(items, group_size), group_size);
}

static void write_topk(struct writer *writer, const struct node *node)
{
    bool is_wide = pair_words(node->stage->problem->root) == 2;
    writer_skeleton(writer, is_wide ? skeleton_topk_pair_wide : skeleton_topk_pair_narrow);
    (node->stage->step == SORT ? write_sort : write_merge)(writer, node);
}

const struct family topk_family = {
    .name = "topk",
    .parameters = {"chunk", "by_heap"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_topk,
};
