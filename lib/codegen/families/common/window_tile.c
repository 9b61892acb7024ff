#include "codegen/families/common/window_tile.h"

#include "codegen/emit/dialect.h"
#include "codegen/emit/scalar_text.h"
#include "graph/parts.h"
#include "graph/scalar.h"

extern const char skeleton_depthwise[], skeleton_depthwise_mobile[], skeleton_pool_tiled[],
    skeleton_window_taps[];

enum { MOST_UNROLLED_COLUMNS = 7, SMALL_POOL_TAPS = 25 };

bool is_depthwise(const struct node *root, struct sliding *conv)
{
    return root->primitive == PRIM_CONV && sliding_of(root, conv) && size_is(conv->channels, 1);
}

void depthwise_load_weights(struct writer *writer, const struct node *node, int operand, int width)
{
    writer_define_text(writer, "READ_WEIGHTS(tap, c)", "load_weights(ARGS, tap, c)");
    const struct node *weights = node->inputs[operand];
    struct extents view =
        EXTENTS(weights->shape.dims[0], size_div(node_count(weights), weights->shape.dims[0]));
    writer_load(writer, "load_weights", operand, (struct access){view, 1, width});
}

int window_tile_reads(const struct node *root)
{
    struct window window = sliding_sizes(root).window;
    int64_t down = ceil_div(window.size[0], window.stride[0]);
    int64_t across = ceil_div(window.size[1], window.stride[1]);
    bool shares_columns = root->primitive == PRIM_CONV && window.size[1] <= MOST_UNROLLED_COLUMNS;
    return (int)min64(shares_columns ? down + 1 : down * across, 1024);
}

int64_t window_tile_taps(const struct node *root)
{
    return root->primitive == PRIM_POOL
               ? max64(pool_terms(root), 1)
               : typical_count(root->inputs[1]) / root->shape.dims[3].literal;
}

int window_tile_pixels(struct size row, int most)
{
    for (int pixels = most; 2 * pixels > most; pixels--)
        if (row.open || row.literal % pixels == 0)
            return pixels;
    return even_block(row.literal, most);
}

void window_tile_define(struct writer *writer, const struct node *root)
{
    struct sliding sizes = sliding_sizes(root);
    sizes.channels = sizes.outputs = root->shape.dims[3];
    sizes.groups = 1;
    sliding_define(writer, &sizes);
}

// The columns of the window that a tile takes at once.
static int64_t shared_columns(const struct window *window)
{
    return window->dilation[1] == 1 && window->size[1] <= MOST_UNROLLED_COLUMNS ? window->size[1]
                                                                                : 1;
}

static void write_mobile_depthwise(struct writer *writer, const struct node *root, int pixels)
{
    struct sliding conv = sliding_sizes(root);
    const struct window *window = &conv.window;
    int64_t columns = shared_columns(window), shift = min64(window->stride[1], columns);
    struct size last_x = size_mul(size_div(size_sub(conv.out[1], 1), pixels), pixels);
    struct size last_left = size_sub(size_mul(last_x, window->stride[1]), window->pad_before[1]);
    struct size room = size_sub(conv.in[1], last_left);
    writer_define(writer, "KX0", columns);
    writer_define(writer, "SHIFT", shift);
    writer_define(writer, "SAFE_FROM", size_most(window->pad_before[1]));
    writer_define(writer, "SAFE_TO", max64(size_least(room), 0));
    writer_define_repeat(writer, "EACH_PIXEL", pixels);
    writer_define_repeat(writer, "EACH_TAP", columns);
    writer_define_repeat(writer, "EACH_COLUMN", (pixels - 1) * shift + columns);
    writer_skeleton(writer, skeleton_window_taps);
    writer_skeleton(writer, skeleton_depthwise_mobile);
}

static void write_depthwise(struct writer *writer, const struct target *target,
                            const struct node *root)
{
    const struct window *window = &root->conv.window;
    // A GPU hides the latency of loads only if it sees many at once.
    bool unrolls_rows = target->kind != TARGET_CPU && window->size[0] <= 5;
    writer_define(writer, "KX0", shared_columns(window));
    writer_define(writer, "ROW_UNROLL", unrolls_rows ? window->size[0] : 1);
    writer_skeleton(writer, skeleton_depthwise);
}

// The part of the plane whose taps count in an average.
static void define_counted(struct writer *writer, const struct sliding *pool, bool with_padding)
{
    const struct window *window = &pool->window;
    static const char *const names[2][2] = {{"COUNTED_TOP", "COUNTED_BOTTOM"},
                                            {"COUNTED_LEFT", "COUNTED_RIGHT"}};
    for (int axis = 0; axis < 2; axis++) {
        writer_define(writer, names[axis][0], size_mul(window->pad_before[axis], -with_padding));
        writer_define(writer, names[axis][1],
                      size_add(pool->in[axis], size_mul(window->pad_after[axis], with_padding)));
    }
}

static void write_pool(struct writer *writer, const struct target *target, const struct node *root)
{
    struct sliding pool = sliding_sizes(root);
    bool is_small = sliding_taps(&pool) <= SMALL_POOL_TAPS;
    define_counted(writer, &pool, root->pool.kind == POOL_AVERAGE_PADDED);
    writer_define(writer, "IS_MAX", root->pool.kind == POOL_MAX);
    writer_define_text(
        writer, "IDENTITY",
        literal_text(
            writer->arena, root->dtype,
            scalar_identity(root->pool.kind == POOL_MAX ? SCALAR_MAX : SCALAR_ADD, root->dtype)));
    writer_define(writer, "IS_BRANCHLESS", has_narrow_integers(target));
    writer_define(writer, "IS_SMALL", is_small);
    writer_define(writer, "ROW_UNROLL", is_small ? pool.window.size[0] : 1);
    writer_define(writer, "COLUMN_UNROLL", is_small ? pool.window.size[1] : 1);
    writer_skeleton(writer, skeleton_window_taps);
    writer_skeleton(writer, skeleton_pool_tiled);
}

void window_tile_write(struct writer *writer, const struct target *target, const struct node *root,
                       int pixels)
{
    writer_define(writer, "PIXELS", pixels);
    if (root->primitive == PRIM_POOL)
        write_pool(writer, target, root);
    else if (is_integrated_gpu(target))
        write_mobile_depthwise(writer, root, pixels);
    else
        write_depthwise(writer, target, root);
}
