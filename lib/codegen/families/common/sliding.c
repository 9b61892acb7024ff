#include "codegen/families/common/sliding.h"

#include <string.h>

extern const char skeleton_unroll[];

// Leaves room for a tile's overhang, times a stride.
enum { MAX_COORDINATE = 1 << 30, MAX_STEP = 1 << 20 };

struct sliding sliding_product(struct size batch, struct size rows, struct size depth,
                               struct size columns)
{
    struct window pixel = {.size = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}};
    return (struct sliding){batch,           SIZE(1), 1,       {SIZE(1), rows},
                            {SIZE(1), rows}, depth,   columns, pixel};
}

struct sliding sliding_sizes(const struct node *root)
{
    const struct size *in = root->inputs[0]->shape.dims, *out = root->shape.dims;
    if (root->primitive == PRIM_MATMUL)
        return sliding_product(in[0], in[1], in[2], out[2]);
    bool is_conv = root->primitive == PRIM_CONV;
    int64_t groups = is_conv ? root->conv.groups : 1;
    return (struct sliding){
        .batch = SIZE(1),
        .images = in[0],
        .groups = groups,
        .in = {in[1], in[2]},
        .out = {out[1], out[2]},
        .channels = size_div(in[3], groups),
        .outputs = size_div(out[3], groups),
        .window = is_conv ? root->conv.window : root->pool.window,
    };
}

struct sliding sliding_flattened(const struct node *root)
{
    struct sliding sliding = sliding_sizes(root);
    if (!sliding_is_pointwise(&sliding))
        return sliding;
    // A stride may remain on an axis of one pixel, and must not pass to the whole line.
    struct sliding line =
        sliding_product(sliding.batch, sliding_rows(&sliding), sliding.channels, sliding.outputs);
    line.groups = sliding.groups;
    return line;
}

// The last input coordinate that a window reads.
static struct size reach(const struct sliding *sliding, int axis)
{
    const struct window *window = &sliding->window;
    struct size last = size_mul(size_sub(sliding->out[axis], 1), window->stride[axis]);
    return size_sub(size_add(last, (window->size[axis] - 1) * window->dilation[axis]),
                    window->pad_before[axis]);
}

static bool axis_fits(const struct sliding *sliding, int axis)
{
    const struct window *window = &sliding->window;
    return window->stride[axis] < MAX_STEP && window->dilation[axis] < MAX_STEP &&
           window->size[axis] < MAX_STEP &&
           decide_at_most(window->pad_before[axis], MAX_STEP - 1) &&
           decide_at_most(window->pad_after[axis], MAX_STEP - 1) &&
           decide_at_most(sliding->in[axis], MAX_COORDINATE - 1) &&
           decide_at_most(reach(sliding, axis), MAX_COORDINATE - 1);
}

bool sliding_of(const struct node *root, struct sliding *sliding)
{
    bool slides = root->primitive == PRIM_CONV || root->primitive == PRIM_MATMUL ||
                  root->primitive == PRIM_POOL;
    bool has_bytes = root->primitive == PRIM_POOL
                         ? root->dtype == DTYPE_I8 || root->dtype == DTYPE_U8
                         : has_words(root);
    if (!slides || (root->dtype != DTYPE_F32 && root->dtype != DTYPE_F16 && !has_bytes))
        return false;
    *sliding = sliding_sizes(root);
    return axis_fits(sliding, 0) && axis_fits(sliding, 1) &&
           decide_at_most(sliding_rows(sliding), MAX_COORDINATE - 1);
}

// The second test is for open extents: as many windows as fit the bare input.
static bool is_padded_along(const struct sliding *sliding, int axis)
{
    const struct window *window = &sliding->window;
    if (!size_is(window->pad_before[axis], 0))
        return true;
    struct size room =
        size_sub(sliding->in[axis], (window->size[axis] - 1) * window->dilation[axis] + 1);
    return !size_below(reach(sliding, axis), sliding->in[axis]) &&
           !size_is(sliding->out[axis], size_add(size_div(room, window->stride[axis]), 1));
}

bool sliding_is_padded(const struct sliding *sliding)
{
    return is_padded_along(sliding, 0) || is_padded_along(sliding, 1);
}

bool lies_along_depth(const struct node *right)
{
    return right->primitive == PRIM_STRIDED && right->inputs[0]->shape.rank > 0 &&
           right->strided.from[right->inputs[0]->shape.rank - 1] == right->shape.rank - 2;
}

bool sliding_is_pointwise(const struct sliding *sliding)
{
    return sliding_taps(sliding) == 1 && !sliding_is_padded(sliding) &&
           size_is(sliding->in[0], sliding->out[0]) && size_is(sliding->in[1], sliding->out[1]);
}

static void define_pair(struct writer *writer, const char *height, const char *width,
                        const int64_t *values)
{
    writer_define(writer, height, values[0]);
    writer_define(writer, width, values[1]);
}

void sliding_define(struct writer *writer, const struct sliding *sliding)
{
    writer_define_divisor(writer, "IMAGES", sliding->images);
    writer_define(writer, "GROUPS", sliding->groups);
    writer_define(writer, "CHANNELS", sliding->channels);
    writer_define(writer, "OUTPUTS", sliding->outputs);
    writer_define(writer, "IS_PADDED", sliding_is_padded(sliding));
    writer_define(writer, "IN_H", sliding->in[0]);
    writer_define(writer, "IN_W", sliding->in[1]);
    writer_define_divisor(writer, "OUT_H", sliding->out[0]);
    writer_define_divisor(writer, "OUT_W", sliding->out[1]);
    define_pair(writer, "KERNEL_H", "KERNEL_W", sliding->window.size);
    define_pair(writer, "STRIDE_H", "STRIDE_W", sliding->window.stride);
    define_pair(writer, "DILATION_H", "DILATION_W", sliding->window.dilation);
    writer_define(writer, "PAD_H", sliding->window.pad_before[0]);
    writer_define(writer, "PAD_W", sliding->window.pad_before[1]);
    writer_skeleton(writer, skeleton_unroll);
}

int vector_width_for(int64_t count, int widest)
{
    int width = 1;
    while (width < count && width < widest)
        width *= 2;
    return width;
}

static bool same_values(const struct schedule *a, const struct schedule *b)
{
    return a->family == b->family && memcmp(a->values, b->values, sizeof a->values) == 0;
}

void schedules_add(struct arena *arena, schedule_list *schedules, const struct schedule *known,
                   struct schedule schedule)
{
    if (same_values(&schedule, known))
        return;
    list_each (listed, schedules)
        if (same_values(listed, &schedule))
            return;
    list_push(arena, schedules, schedule);
}

int cpu_width(const struct target *target)
{
    return vector_width_for(max64(target->float_width, 4), 16);
}
