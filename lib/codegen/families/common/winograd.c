#include "codegen/families/common/winograd.h"

#include <math.h>
#include <stdio.h>

extern const char skeleton_winograd_tiles[], skeleton_winograd_transforms[],
    skeleton_winograd_mend[], skeleton_winograd_output[];

enum { WIDEST_PANEL = 128 };

static struct size tiles_along(const struct sliding *conv, int axis, int tile)
{
    int64_t dilation = conv->window.dilation[axis];
    if (dilation == 1)
        return size_ceil_div(conv->out[axis], tile);
    struct size whole = size_mul(size_div(conv->out[axis], tile * dilation), dilation);
    struct size tiles =
        size_add(whole, size_min(size_mod(conv->out[axis], tile * dilation), dilation));
    return size_within(tiles, 1, size_most(conv->out[axis]));
}

struct size winograd_tiles(const struct sliding *conv, int tile)
{
    return size_mul(conv->images, size_mul(tiles_along(conv, 0, tile), tiles_along(conv, 1, tile)));
}

bool winograd_applies(const struct problem *problem, struct sliding *conv)
{
    const struct node *root = problem->root;
    if (root->primitive != PRIM_CONV || problem->inner || !sliding_of(root, conv))
        return false;
    for (int axis = 0; axis < 2; axis++)
        if (conv->window.size[axis] != 3 || conv->window.stride[axis] != 1)
            return false;
    int64_t terms = root->inputs[1]->is_constant ? 1 : WINOGRAD_TAPS;
    int64_t weights =
        round_up(conv->channels.literal, 16) * round_up(conv->outputs.literal, WIDEST_PANEL);
    return conv->groups == 1 && weights * terms * winograd_positions(4) < INT32_MAX;
}

// What a tap adds to a position, along one axis: Lagrange's basis at the points that
// winograd_transforms.cl uses, the last of which is infinity.
static double tap_factor(int tile, int position, int tap)
{
    static const double small[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
    static const double points[] = {0, M_SQRT1_2, -M_SQRT1_2, M_SQRT2, -M_SQRT2};
    if (tile == 2)
        return small[position][tap];
    if (position == (int)COUNT_OF(points))
        return tap == 2;
    double factor = pow(points[position], tap);
    for (int other = 0; other < (int)COUNT_OF(points); other++)
        if (other != position)
            factor /= points[position] - points[other];
    return factor;
}

// [positions, taps].
static struct node *transform_matrix(struct graph *graph, int tile)
{
    int patch = tile + 2;
    float *matrix =
        arena_new(graph->arena, float, (size_t)winograd_positions(tile) * WINOGRAD_TAPS);
    for (int position = 0; position < patch * patch; position++)
        for (int tap = 0; tap < WINOGRAD_TAPS; tap++)
            matrix[position * WINOGRAD_TAPS + tap] =
                (float)(tap_factor(tile, position / patch, tap / 3) *
                        tap_factor(tile, position % patch, tap % 3));
    return ir_weight(graph, DTYPE_F32, EXTENTS(winograd_positions(tile), WINOGRAD_TAPS), matrix);
}

struct layer winograd_layer(const struct layer *layer, int tile)
{
    struct layer products = *layer;
    products.parts = SIZE(winograd_positions(tile));
    products.size[0] = products.size[1] = 1;
    products.half = layer->half && tile == 2;
    return products;
}

// [batch, taps, size] -> [batch, positions, size]
static struct node *transformed(struct graph *graph, struct node *taps, int tile)
{
    if (!taps)
        return NULL;
    int64_t batch = taps->shape.dims[0].literal, positions = winograd_positions(tile);
    struct node *matrix = transform_matrix(graph, tile);
    if (taps->is_constant)
        return ir_matmul(
            graph, ir_broadcast(graph, matrix, EXTENTS(batch, positions, WINOGRAD_TAPS)), taps);
    // On the device a product would be one more root to schedule.
    struct node *terms = ir_binary(
        graph, SCALAR_MUL, ir_reshape(graph, matrix, EXTENTS(positions, WINOGRAD_TAPS, 1)),
        ir_reshape(graph, taps, EXTENTS(batch, 1, WINOGRAD_TAPS, taps->shape.dims[2])));
    return ir_reduce(graph, SCALAR_ADD, terms, 1U << 2);
}

struct node *pack_winograd(struct graph *graph, const struct layer *layer, struct packing packing,
                           int tile, bool by_panel)
{
    int64_t panels = size_ceil_div(layer->outputs, packing.panel_width).literal,
            batch = by_panel ? panels : 1;
    int64_t size = panels / batch * packing.tap_depth.literal * packing.panel_width.literal;
    packing.by_column = false;
    struct node *taps = pack_window(graph, layer, packing);
    if (!by_panel)
        taps = ir_transpose(graph, taps, (int[]){0, 2, 3, 1, 4, 5});
    taps = ir_reshape(graph, ir_cast(graph, taps, DTYPE_F32), EXTENTS(batch, WINOGRAD_TAPS, size));
    return ir_reshape(
        graph, transformed(graph, taps, tile),
        EXTENTS(winograd_positions(tile) * panels, packing.tap_depth, packing.panel_width));
}

// As writer_define_repeat, but never unrolled.
static void define_loop(struct writer *writer, const char *name, int64_t count)
{
    char head[64], loop[96];
    snprintf(head, sizeof head, "%s(i, statement)", name);
    snprintf(loop, sizeof loop, "NO_UNROLL for (int i = 0; i < %d; i++) statement", (int)count);
    writer_define_text(writer, head, loop);
}

void winograd_write_tiles(struct writer *writer, const struct sliding *conv, int tile,
                          bool unrolled)
{
    struct size tiles = winograd_tiles(conv, tile);
    writer_define(writer, "TILES", tiles);
    writer_define_divisor_up_to(writer, "TILES_H", tiles_along(conv, 0, tile), tiles);
    writer_define_divisor_up_to(writer, "TILES_W", tiles_along(conv, 1, tile), tiles);
    (unrolled ? writer_define_repeat : define_loop)(writer, "EACH_POSITION", tile + 2);
    (unrolled ? writer_define_repeat : define_loop)(writer, "EACH_LINE", tile);
    writer_define_repeat(writer, "EACH_RESULT", tile);
    writer_define(writer, "RESULT_UNROLL", unrolled ? tile * tile : 1);
    writer_skeleton(writer, skeleton_winograd_tiles);
}

void winograd_write_transforms(struct writer *writer, const struct sliding *conv, int tile,
                               bool unrolled)
{
    winograd_write_tiles(writer, conv, tile, unrolled);
    writer_skeleton(writer, skeleton_winograd_transforms);
}

void winograd_write_output(struct writer *writer, const struct node *node, int input)
{
    writer_load(writer, "load_element", input, (struct access){node->inputs[input]->shape, 3, 1});
    writer_skeleton(writer, skeleton_winograd_mend);
    writer_skeleton(writer, skeleton_winograd_output);
}
