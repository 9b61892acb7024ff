// A convolution of few channels and the max pool after it, in one kernel on tensor cores. As a
// product it gathers each pixel for every tap, and its result is often a network's largest tensor.
#include "codegen/families/common/patches.h"
#include "codegen/families/gpu/gpu_tilings.h"

extern const char skeleton_gpu_patches[], skeleton_gpu_stem[];
extern const struct family gpu_stem_family;

// Of a region, and those of them that one warp has.
enum { PIXELS, WARP_PIXELS };
enum { MOST_POOL_TAPS = 25, MOST_DEPTH = 256, MOST_HELD = 48, FRAGMENT_SIDE = 16 };

static const int shapes[][2] = {{256, 32}, {256, 64}, {128, 32}, {128, 16}, {64, 16}};

struct stem {
    const struct target *target;
    struct sliding conv, pool;
    struct layer layer;
    struct packing packing;
};

static struct stem stem_of(const struct problem *problem)
{
    struct layer layer = layer_of(problem, problem->inner);
    return (struct stem){problem->target, sliding_sizes(problem->inner),
                         sliding_sizes(problem->root), layer, gpu_packing(&layer, true)};
}

static int64_t padded_depth(const struct sliding *conv)
{
    int64_t run = round_up(conv->window.size[1] * conv->channels.literal, 2);
    return round_up(conv->window.size[0] * run, FRAGMENT_SIDE);
}

// Each window starts at a whole pair of halves, and the weights are gpu_mma's.
static bool applies(const struct problem *problem)
{
    const struct node *first = problem->inner, *second = problem->root;
    if (!first || first->primitive != PRIM_CONV || second->primitive != PRIM_POOL ||
        second->pool.kind != POOL_MAX || !gpu_may_use_tensor_cores(problem) ||
        !first->inputs[1]->is_constant || first->encoding.kind != ENCODING_NONE ||
        !sliding_of(first, &(struct sliding){0}) || !sliding_of(second, &(struct sliding){0}))
        return false;
    struct stem stem = stem_of(problem);
    const struct window *window = &stem.conv.window;
    return stem.conv.groups == 1 && window->dilation[0] * window->dilation[1] == 1 &&
           window->stride[1] * stem.conv.channels.literal % 2 == 0 &&
           gpu_spans_taps(&stem.layer, true) && !layer_packs_channelwise(&stem.layer) &&
           stem.packing.panel_width.literal >= FRAGMENT_SIDE &&
           padded_depth(&stem.conv) <= MOST_DEPTH && sliding_taps(&stem.pool) <= MOST_POOL_TAPS;
}

static int group_size_of(const int *values)
{
    return values[PIXELS] / values[WARP_PIXELS] * WARP;
}

static int64_t source_side(const struct stem *stem, const struct patches *patches, int axis)
{
    const struct window *window = &stem->conv.window;
    return (patches->region[axis] - 1) * window->stride[axis] + window->size[axis];
}

// In halves. The first window of a line then takes the banks that follow the last line's last.
static int64_t source_pitch(const struct stem *stem, const struct patches *patches)
{
    enum { HALVES_IN_BANKS = 64 };
    const int64_t *stride = stem->conv.window.stride, channels = stem->conv.channels.literal;
    int64_t least = round_up(source_side(stem, patches, 1) * channels + 1, 2);
    for (int64_t pitch = least; pitch < least + HALVES_IN_BANKS; pitch += 2)
        if ((pitch * stride[0] - patches->region[1] * stride[1] * channels) % HALVES_IN_BANKS / 4 ==
            0)
            return pitch;
    return least;
}

static struct size groups_of(const struct stem *stem, const struct patches *patches)
{
    struct size each =
        size_mul(patches_along(&stem->pool, patches, 0), patches_along(&stem->pool, patches, 1));
    return size_mul(size_mul(stem->pool.images, each),
                    size_ceil_div(stem->conv.outputs, stem->packing.panel_width));
}

static bool is_legal(const struct stem *stem, const int *values)
{
    struct patches patches = patches_for(&stem->pool, values[PIXELS], 1);
    int items = group_size_of(values);
    if (!patches.count[0] || items > stem->target->max_group_size)
        return false;
    int64_t lines = source_side(stem, &patches, 0), width = stem->packing.panel_width.literal;
    int64_t turns = ceil_div(lines * source_side(stem, &patches, 1), items);
    int64_t halves = max64(padded_depth(&stem->conv) * width + lines * source_pitch(stem, &patches),
                           values[PIXELS] * (width + gpu_chunk(true)));
    return turns * stem->conv.channels.literal <= MOST_HELD &&
           2 * halves + SLOT_BYTES <= gpu_local_bytes(stem->target);
}

// In pixels, of which a work-group's start and its weights are worth so many.
static int64_t cost_of(const struct stem *stem, const int *values)
{
    enum { START = 64 };
    struct patches patches = patches_for(&stem->pool, values[PIXELS], 1);
    int64_t groups = size_typical(groups_of(stem, &patches));
    return ceil_div(groups, stem->target->compute_units) * (values[PIXELS] + START);
}

static struct schedule schedule_at(size_t i)
{
    return (struct schedule){&gpu_stem_family, {shapes[i][PIXELS], shapes[i][WARP_PIXELS]}};
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    if (!applies(problem))
        return false;
    struct stem stem = stem_of(problem);
    bool exists = false;
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (is_legal(&stem, shapes[i]) &&
            (!exists || cost_of(&stem, shapes[i]) < cost_of(&stem, schedule->values))) {
            *schedule = schedule_at(i);
            exists = true;
        }
    }
    *preferred = !problem->target->chains;
    return exists;
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    struct stem stem = stem_of(problem);
    struct schedule known;
    pick(problem, &known, &(bool){0});
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (is_legal(&stem, shapes[i]))
            schedules_add(arena, schedules, &known, schedule_at(i));
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct stem stem = stem_of(problem);
    struct stage stage = {.problem = problem, .schedule = schedule};
    struct node *operands[] = {
        [LEFT] = problem->inner->inputs[0],
        [RIGHT] = pack_panels(graph, &stem.layer, stem.packing),
        [BETWEEN] = ir_between_roots(graph, problem),
    };
    stage.operands[LEFT].reads =
        2 * (int)size_ceil_div(stem.conv.outputs, stem.packing.panel_width).literal;
    stage.operands[RIGHT] = packed_policy(&stem.layer);
    stage.operands[BETWEEN].use = OPERAND_INLINE;
    return ir_stage(graph, &stage, problem->root->shape, operands, COUNT_OF(operands));
}

// The usual names are the pool's.
static void define_conv(struct writer *writer, const struct sliding *conv)
{
    writer_define(writer, "IMAGE_H", conv->in[0]);
    writer_define(writer, "IMAGE_W", conv->in[1]);
    writer_define(writer, "CONV_CHANNELS", conv->channels);
    writer_define(writer, "CONV_H", conv->window.size[0]);
    writer_define(writer, "CONV_W", conv->window.size[1]);
    writer_define(writer, "CONV_STRIDE_H", conv->window.stride[0]);
    writer_define(writer, "CONV_STRIDE_W", conv->window.stride[1]);
    writer_define(writer, "CONV_PAD_H", conv->window.pad_before[0]);
    writer_define(writer, "CONV_PAD_W", conv->window.pad_before[1]);
}

static void write_stem(struct writer *writer, const struct node *node)
{
    const struct problem *problem = node->stage->problem;
    const int *values = node->stage->schedule->values;
    struct stem stem = stem_of(problem);
    struct patches patches = patches_for(&stem.pool, values[PIXELS], 1);
    sliding_define(writer, &stem.pool);
    patches_define(writer, &stem.pool, &patches, SIZE(INT32_MAX));
    define_conv(writer, &stem.conv);
    writer_define(writer, "SOURCE_PITCH", source_pitch(&stem, &patches));
    writer_define(writer, "TILE_N", stem.packing.panel_width);
    gpu_write_primitives(writer, problem, true);
    writer_load(writer, "load_a", LEFT, (struct access){node->inputs[LEFT]->shape, 3, 1});
    writer_plain(writer, "address_b", RIGHT, (struct access){node->inputs[RIGHT]->shape, 2, 1});
    writer_load(writer, "load_between", BETWEEN, (struct access){problem->inner->shape, 3, 2});
    writer_store(writer, "store", (struct access){node->shape, 3, gpu_chunk(true)});
    writer_skeleton(writer, skeleton_gpu_patches);
    writer_skeleton(writer, skeleton_gpu_stem);
    writer_grid(writer, groups_of(&stem, &patches), group_size_of(values));
    // As a body it made the whole of ResNet-50's chains take 1.7 times as long.
    writer_suits_chain(writer, false);
}

const struct family gpu_stem_family = {
    .name = "gpu_stem",
    .parameters = {"tile_m", "part_m"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_stem,
};
