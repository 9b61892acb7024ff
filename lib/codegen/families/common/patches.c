#include "codegen/families/common/patches.h"

static int64_t window_span(const struct sliding *conv, int axis)
{
    return (conv->window.size[axis] - 1) * conv->window.dilation[axis] + 1;
}

static void cut_axis(const struct sliding *conv, int axis, int64_t most, int step,
                     struct patches *patches)
{
    int64_t extent = size_typical(conv->out[axis]);
    patches->size[axis] = (int64_t)even_block(ceil_div(extent, step), most / step) * step;
    patches->count[axis] = ceil_div(extent, patches->size[axis]);
    int64_t reach = (patches->size[axis] - 1) * conv->window.stride[axis] + window_span(conv, axis);
    patches->region[axis] = min64(reach, size_most(conv->in[axis]));
}

struct patches patches_for(const struct sliding *conv, int pixels, int step)
{
    struct patches best = {0}, next;
    for (int64_t height = 1; height <= min64(size_typical(conv->out[0]), pixels); height++) {
        cut_axis(conv, 0, height, 1, &next);
        int64_t room = pixels / next.region[0], spare = room - window_span(conv, 1);
        bool holds_rows = room >= size_most(conv->in[1]);
        if (!holds_rows && spare < (step - 1) * conv->window.stride[1])
            break;
        cut_axis(conv, 1,
                 holds_rows ? round_up(size_typical(conv->out[1]), step)
                            : spare / conv->window.stride[1] + 1,
                 step, &next);
        if (!best.count[0] || next.count[0] * next.count[1] < best.count[0] * best.count[1])
            best = next;
    }
    return best;
}

struct size patches_along(const struct sliding *conv, const struct patches *patches, int axis)
{
    return size_ceil_div(conv->out[axis], patches->size[axis]);
}

void patches_define(struct writer *writer, const struct sliding *conv,
                    const struct patches *patches, struct size most)
{
    writer_define(writer, "PATCH_H", patches->size[0]);
    writer_define(writer, "PATCH_W", patches->size[1]);
    writer_define(writer, "REGION_H", patches->region[0]);
    writer_define(writer, "REGION_W", patches->region[1]);
    writer_define_divisor_up_to(writer, "PATCHES_H", patches_along(conv, patches, 0), most);
    writer_define_divisor_up_to(writer, "PATCHES_W", patches_along(conv, patches, 1), most);
}
