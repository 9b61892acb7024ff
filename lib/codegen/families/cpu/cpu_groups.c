// Convolutions on a CPU whose groups are too narrow for a product's tile, and depthwise ones with
// large windows.
#include "codegen/families/common/window_tile.h"
#include "codegen/families/cpu/cpu_tile.h"

extern const char skeleton_cpu_groups[];
extern const struct family cpu_groups_family;

enum { M0, BAND };
enum { INPUT, WEIGHTS };
enum { PATCH_BYTES = 16 << 10, MOST_BAND = 14, LEAST_OWN_BAND = 4, MOST_SHARED_COLUMNS = 7 };
// A depthwise window with fewer does not repay the copy of its input.
enum { LEAST_TAPS = 49 };
// A work-group's channels: two cores must not write to one line of the cache.
enum { SPAN_CHANNELS = 16 };

struct groups {
    struct sliding conv;
    int64_t members, spans;
    int width;
};

static struct groups groups_of(const struct problem *problem)
{
    struct sliding conv = sliding_sizes(problem->root);
    int64_t outputs = problem->root->shape.dims[3].literal;
    return (struct groups){conv, conv.channels.literal, ceil_div(outputs, SPAN_CHANNELS),
                           vector_width_for(outputs, cpu_width(problem->target))};
}

static int64_t patch_side(const struct window *window, int axis, int64_t outputs)
{
    return (outputs - 1) * window->stride[axis] +
           (window->size[axis] - 1) * window->dilation[axis] + 1;
}

static int64_t patch_bytes(const struct groups *groups, int64_t m0, int64_t band)
{
    const struct window *window = &groups->conv.window;
    int64_t floats = groups->members * (groups->members < groups->width ? groups->width : 1);
    return patch_side(window, 0, band) * patch_side(window, 1, m0) * floats * 4;
}

// A tile of fewer than eight sums waits for its multiply-adds, and one of more than half the
// registers spills.
static int best_pixels(const struct target *target, const struct groups *groups)
{
    int64_t row = size_typical(groups->conv.out[1]), least = INT64_MAX;
    int best = 1;
    for (int m0 = 1; 2 * m0 <= cpu_registers(target); m0++) {
        int64_t cycles = ceil_div(row, m0) * (2 * max64(m0, 8) + 1);
        if (cycles < least && patch_bytes(groups, m0, 1) <= CPU_STAGE_BYTES) {
            best = m0;
            least = cycles;
        }
    }
    return best;
}

// Bands copy the rows that they share twice, so they are tall. But a core should have bands of its
// own, since it wrote those rows, and will read them next.
static int best_band(const struct target *target, const struct groups *groups, int m0)
{
    const struct sliding *conv = &groups->conv;
    int64_t rows = size_typical(conv->out[0]), images = size_typical(conv->images),
            band = MOST_BAND;
    while (band > 1 && patch_bytes(groups, m0, band) > PATCH_BYTES)
        band--;
    int64_t own = min64(ceil_div(cpu_cores(target), images), rows / LEAST_OWN_BAND);
    int64_t parts = images * groups->spans * ceil_div(size_typical(conv->out[1]), m0);
    struct size least = SIZE(max64(ceil_div(rows, band), own));
    return (int)ceil_div(rows, cpu_even_shares(target, SIZE(parts), least, SIZE(rows)).literal);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    const struct node *root = problem->root;
    struct sliding conv;
    if (problem->target->kind != TARGET_CPU || problem->inner || root->primitive != PRIM_CONV ||
        !sliding_of(root, &conv))
        return false;
    struct layer layer = layer_of(problem, root);
    struct groups groups = groups_of(problem);
    if (!layer_is_channelwise(&layer) || layer_packs_panels(&layer) || groups.width < 4 ||
        !size_is(conv.outputs, conv.channels) || !layer_has_small_window(&layer))
        return false;
    int m0 = best_pixels(problem->target, &groups);
    *schedule =
        (struct schedule){&cpu_groups_family, {m0, best_band(problem->target, &groups, m0)}};
    *preferred = layer_prefers_channelwise(&layer) &&
                 (groups.members > 1 || layer_taps(&layer) >= LEAST_TAPS);
    return true;
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    const struct node *root = problem->root;
    struct layer layer = layer_of(problem, root);
    struct node *operands[] = {root->inputs[0], pack_channelwise(graph, &layer)};
    struct stage stage = {.problem = problem, .schedule = schedule};
    stage.operands[INPUT].reads = 2;
    if (layer.weights->is_constant)
        stage.operands[WEIGHTS] = packed_policy(&layer);
    return ir_stage(graph, &stage, root->shape, operands, COUNT_OF(operands));
}

static void define_lane_numbers(struct writer *writer, int width)
{
    writer_define_text(writer, "LANE_NUMBERS",
                       width == 4 ? "(uint4)(0, 1, 2, 3)"
                       : width == 8
                           ? "(uint8)(0, 1, 2, 3, 4, 5, 6, 7)"
                           : "(uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)");
}

// The columns of the window that a tile takes at once.
static int64_t shared_columns(const struct window *window)
{
    bool shares = window->stride[1] == 1 && window->dilation[1] == 1;
    return shares && window->size[1] <= MOST_SHARED_COLUMNS ? window->size[1] : 1;
}

static void write_groups(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    const int *values = node->stage->schedule->values;
    struct groups groups = groups_of(problem);
    struct size bands = size_ceil_div(groups.conv.out[0], values[BAND]);
    struct size strips = size_ceil_div(groups.conv.out[1], values[M0]);
    window_tile_define(writer, problem->root);
    writer_define(writer, "MEMBERS", groups.members);
    writer_define(writer, "WIDTH", groups.width);
    writer_define(writer, "KX0", shared_columns(&groups.conv.window));
    writer_define(writer, "SPAN", SPAN_CHANNELS / groups.width);
    writer_define(writer, "SPANS", groups.spans);
    writer_define_divisor(writer, "BANDS", bands);
    writer_define_divisor(writer, "STRIPS", strips);
    define_lane_numbers(writer, groups.width);
    struct access input = {node->inputs[INPUT]->shape, 3, groups.width};
    writer_load(writer, "load_input", INPUT, input);
    writer_prefetch(writer, "prefetch_input", INPUT, input);
    depthwise_load_weights(writer, node, WEIGHTS, groups.width);
    writer_prefetch(writer, "prefetch_weights", WEIGHTS,
                    (struct access){node->inputs[WEIGHTS]->shape, 1, 1});
    writer_store(writer, "store", (struct access){node->shape, 3, groups.width});
    writer_skeleton(writer, skeleton_cpu_groups);
    struct size patches = size_mul(groups.conv.images, size_mul(bands, strips));
    writer_grid(writer, size_mul(patches, groups.spans), 1);
}

const struct family cpu_groups_family = {
    .name = "cpu_groups",
    .parameters = {"m0", "band"},
    .method = METHOD_DIRECT,
    .pick = pick,
    .prepare = prepare,
    .write = write_groups,
};
