// Non-maximum suppression. A *line* is one class of one batch, and its *candidates* are the boxes
// whose scores count, best first. A GPU sorts them beforehand; a CPU draws them from a heap, and so
// sorts only as many as it needs.
//
// Whether a candidate stays depends on all those before it, so they are settled in rounds. In each,
// many work-groups *screen* a span of candidates against the boxes of earlier rounds, and then one
// for each line *settles* the rest among themselves. All launches update the first one's result.
#include "base/util.h"
#include "codegen/families/common/scalar_roots.h"
#include "codegen/families/common/selections.h"
#include "codegen/families/common/topk.h"
#include "graph/selection.h"

extern const char skeleton_suppress_state[], skeleton_suppress_boxes[], skeleton_suppress_pack[],
    skeleton_suppress_cpu_heap[], skeleton_suppress_cpu_start[], skeleton_suppress_cpu_boxes[],
    skeleton_suppress_cpu_screen[], skeleton_suppress_cpu_settle[], skeleton_suppress_gpu_start[],
    skeleton_suppress_gpu_boxes[], skeleton_suppress_gpu_screen[], skeleton_suppress_gpu_settle[];
extern const struct family suppress_family;

enum { ROUNDS };
enum { START, SCREEN, SETTLE, SUBTOTALS, PACK };
// The operands of a start, whose second is only for a GPU,
enum { SCORES, ORDER, LEAST_SCORE };
// and of a round. It does not read the last, which is the launch that it must follow.
enum { STATE, BOXES, LIMIT, OVERLAP, ROUND, PREVIOUS };

// A span grows past these only where the rounds would be too many.
enum { CPU_SPAN = 4096, GPU_SPAN = 2048, MOST_ROUNDS = 16 };
// The candidates that a group screens, and the kept boxes that a CPU tests at once.
enum { CPU_SCREENED = 256, GPU_SCREENED = 32, TILE = 32 };
enum { HEADER_WORDS = 16, LANES = 16 };

static bool on_cpu(const struct problem *problem)
{
    return problem->target->kind == TARGET_CPU;
}

static int group_size_of(const struct node *node)
{
    return selection_group_size(node->stage->problem->target);
}

static struct size line_count(const struct node *root)
{
    const struct size *dims = root->inputs[SUPPRESS_SCORES]->shape.dims;
    return size_mul(dims[0], dims[1]);
}

static struct size line_length(const struct node *root)
{
    return root->inputs[SUPPRESS_SCORES]->shape.dims[2];
}

static struct extents scores_as_lines(const struct node *root)
{
    return EXTENTS(line_count(root), line_length(root), 1);
}

static int least_span(const struct problem *problem)
{
    return on_cpu(problem) ? CPU_SPAN : GPU_SPAN;
}

static struct size span_of(const struct stage *stage)
{
    return size_max(
        size_ceil_div(line_length(stage->problem->root), stage->schedule->values[ROUNDS]),
        least_span(stage->problem));
}

static struct size room_for_kept(const struct node *root)
{
    return size_round_up(root->suppress.most, TILE);
}

static struct size room_for_candidates(const struct node *root)
{
    return size_round_up(line_length(root), LANES);
}

// As suppress_state.cl and suppress_cpu_heap.cl lay them out.
static struct size words_of_line(const struct problem *problem)
{
    struct size candidates = room_for_candidates(problem->root);
    struct size heap = size_add(candidates, size_round_up(size_div(candidates, LANES / 2), LANES));
    return size_add(size_add(HEADER_WORDS, size_mul(room_for_kept(problem->root), 5)),
                    size_add(candidates, on_cpu(problem) ? heap : SIZE(0)));
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (problem->root->primitive != PRIM_SUPPRESS)
        return false;
    int64_t longest = min64(size_most(line_length(problem->root)), INT32_MAX);
    *schedule = (struct schedule){
        &suppress_family, {(int)min64(ceil_div(longest, least_span(problem)), MOST_ROUNDS)}};
    *preferred = true;
    return true;
}

static struct stage stage_on_state(const struct stage *start, int step)
{
    return (struct stage){
        start->problem,     start->schedule,  step,
        .is_partial = true, .in_place = true, .operands = {{.use = OPERAND_DENSE}}};
}

static struct node *first_state(struct graph *graph, const struct stage *start)
{
    const struct problem *problem = start->problem;
    const struct node *root = problem->root;
    bool has_least = root->input_count > SUPPRESS_LEAST_SCORE;
    struct node *scores = root->inputs[SUPPRESS_SCORES], *order = ir_integer(graph, DTYPE_I32, 0);
    struct node *least = has_least ? root->inputs[SUPPRESS_LEAST_SCORE] : NULL;
    if (!on_cpu(problem)) {
        // A NaN would rank first, though it is above no threshold.
        struct node *ranked =
            least ? ir_select(graph, ir_binary(graph, SCALAR_LESS, least, scores), scores, least)
                  : scores;
        ranked = ir_reshape(graph, ranked, scores_as_lines(root));
        order = ranked ? launches_to_sort(graph, start, ranked) : NULL;
    }
    return ir_stage(graph, start, EXTENTS(line_count(root), words_of_line(problem)),
                    (struct node *[]){scores, order, least}, LEAST_SCORE + has_least);
}

// A settling yields how many boxes each line has kept.
static struct node *add_round(struct graph *graph, struct node *state, int step, int round,
                              struct node *previous)
{
    const struct node *root = state->stage->problem->root;
    struct stage stage = stage_on_state(state->stage, step);
    struct node *operands[] = {state,
                               root->inputs[SUPPRESS_BOXES],
                               root->inputs[SUPPRESS_LIMIT],
                               root->inputs[SUPPRESS_OVERLAP],
                               launch_numbers(graph, (struct size[]){SIZE(round)}, 1),
                               previous};
    return ir_stage(graph, &stage, EXTENTS(line_count(root)), operands, COUNT_OF(operands));
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct stage start = {problem, schedule, START, .is_partial = true, .in_place = true};
    struct node *state = first_state(graph, &start), *last = state;
    for (int round = 0; last && round < schedule->values[ROUNDS]; round++) {
        if (round > 0)
            last = add_round(graph, state, SCREEN, round, last);
        last = add_round(graph, state, SETTLE, round, last);
    }
    struct node *operands[3] = {state};
    int added = add_piece_counts(graph, (struct stage){problem, schedule, .step = SUBTOTALS}, last,
                                 &operands[1]);
    struct stage pack = stage_on_state(&start, PACK);
    pack.is_partial = pack.in_place = false;
    return added ? ir_stage(graph, &pack, problem->root->shape, operands, 1 + added) : NULL;
}

static void write_state(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    writer_define(writer, "LENGTH", line_length(problem->root));
    writer_define(writer, "LINE_WORDS", words_of_line(problem));
    writer_define(writer, "HEADER_WORDS", HEADER_WORDS);
    writer_define(writer, "ROOM", room_for_kept(problem->root));
    writer_define(writer, "CANDIDATE_ROOM", room_for_candidates(problem->root));
    if (node->stage->step == START)
        writer_result(writer, "STATE");
    else
        writer_earlier_result(writer, "STATE", STATE);
    writer_skeleton(writer, skeleton_suppress_state);
}

static void load_number(struct writer *writer, const char *name, int operand)
{
    writer_load(writer, name, operand, scalar_access(EXTENTS(1)));
}

static void write_heap(struct writer *writer, const struct node *node)
{
    write_group_helpers(writer, node->stage->problem->target);
    writer_skeleton(writer, skeleton_suppress_cpu_heap);
}

static void write_start(struct writer *writer, const struct node *node)
{
    const struct node *root = node->stage->problem->root;
    struct extents lines = scores_as_lines(root);
    bool has_least = node->input_count > LEAST_SCORE;
    writer_define(writer, "HAS_LEAST_SCORE", has_least);
    if (has_least)
        load_number(writer, "load_least_score", LEAST_SCORE);
    if (on_cpu(node->stage->problem)) {
        writer_load(writer, "load_scores", SCORES, (struct access){lines, 1, LANES});
        write_heap(writer, node);
        writer_skeleton(writer, skeleton_suppress_cpu_start);
        writer_grid(writer, line_count(root), 1);
    } else {
        writer_load(writer, "load_score", SCORES, scalar_access(lines));
        writer_load(writer, "load_order", ORDER, scalar_access(lines));
        writer_skeleton(writer, skeleton_suppress_gpu_start);
        write_map_grid(writer, line_count(root), size_add(line_length(root), 1), 8);
    }
}

static void write_boxes(struct writer *writer, const struct node *node)
{
    const struct node *root = node->stage->problem->root;
    bool is_cpu = on_cpu(node->stage->problem);
    int cpu_lanes = node->stage->problem->target->float_width >= 16 ? 16 : 8;
    writer_define(writer, "CLASSES", root->inputs[SUPPRESS_SCORES]->shape.dims[1]);
    writer_define(writer, "MOST_KEPT", root->suppress.most);
    writer_define(writer, "IS_CENTRED", root->suppress.is_centred);
    writer_define(writer, "SPAN", span_of(node->stage));
    writer_define(writer, "SCREENED", is_cpu ? CPU_SCREENED : GPU_SCREENED);
    writer_define(writer, "TILE", TILE);
    writer_define(writer, "LANES", is_cpu ? cpu_lanes : 1);
    writer_load(writer, "load_box", BOXES, (struct access){node->inputs[BOXES]->shape, 2, 4});
    load_number(writer, "load_limit", LIMIT);
    load_number(writer, "load_overlap", OVERLAP);
    load_number(writer, "load_round", ROUND);
    writer_skeleton(writer, skeleton_suppress_boxes);
    writer_skeleton(writer, is_cpu ? skeleton_suppress_cpu_boxes : skeleton_suppress_gpu_boxes);
}

static void write_screen(struct writer *writer, const struct node *node)
{
    bool is_cpu = on_cpu(node->stage->problem);
    struct size pieces = size_ceil_div(span_of(node->stage), is_cpu ? CPU_SCREENED : GPU_SCREENED);
    writer_define_divisor(writer, "PIECES", pieces);
    write_boxes(writer, node);
    writer_skeleton(writer, is_cpu ? skeleton_suppress_cpu_screen : skeleton_suppress_gpu_screen);
    writer_grid(writer, size_mul(node_count(node), pieces), group_size_of(node));
}

static void write_settle(struct writer *writer, const struct node *node)
{
    write_boxes(writer, node);
    if (on_cpu(node->stage->problem))
        write_heap(writer, node);
    writer_result(writer, "RESULT");
    writer_skeleton(writer, on_cpu(node->stage->problem) ? skeleton_suppress_cpu_settle
                                                         : skeleton_suppress_gpu_settle);
    writer_grid(writer, node_count(node), group_size_of(node));
}

// Without lines there is still a group, which writes the count.
static void write_pack(struct writer *writer, const struct node *node)
{
    struct size lines = line_count(node->stage->problem->root);
    writer_define(writer, "LINES", lines);
    writer_store(writer, "store", scalar_access(node->shape));
    write_group_helpers(writer, node->stage->problem->target);
    write_piece_starts(writer, node, 1);
    writer_skeleton(writer, skeleton_suppress_pack);
    writer_grid(writer, size_max(lines, 1), group_size_of(node));
}

static void write_suppress(struct writer *writer, const struct node *node)
{
    static void (*const writers[])(struct writer *, const struct node *) = {
        [START] = write_start,         [SCREEN] = write_screen, [SETTLE] = write_settle,
        [SUBTOTALS] = write_subtotals, [PACK] = write_pack,
    };
    if (node->stage->step != SUBTOTALS)
        write_state(writer, node);
    writers[node->stage->step](writer, node);
}

const struct family suppress_family = {
    .name = "suppress",
    .parameters = {"rounds"},
    .pick = pick,
    .prepare = prepare,
    .write = write_suppress,
};
