// A 1x1 convolution and the depthwise one after it. A work-group computes VECTORS vectors of the
// first one's channels for a region, leaves them in local memory, and computes a patch of the
// second from there. An item keeps to one vector throughout.

#define TURN (GROUP_SIZE / VECTORS)

INLINE void OWN(add_channels)(PARAMS, vec sums[ROWS], const int pixels[ROWS], int image, int first,
                              uint output)
{
    const int panel = output / PANEL_WIDTH, column = output % PANEL_WIDTH;
    const vec a = load_panel(ARGS, panel, first, column);
    const vec b = load_panel(ARGS, panel, first + 1, column);
    const vec c = load_panel(ARGS, panel, first + 2, column);
    const vec d = load_panel(ARGS, panel, first + 3, column);
    EACH_ROW(m, {
        const vec x = load_input(ARGS, image, pixels[m], first);
        sums[m] = MAD((vec)x.s1, b, MAD((vec)x.s0, a, sums[m]));
        sums[m] = MAD((vec)x.s3, d, MAD((vec)x.s2, c, sums[m]));
    });
}

// A place of the region that lies past the image repeats the edge.
INLINE int OWN(pixel_at)(PARAMS, int top, int left, uint place)
{
    return min(top + (int)DIV(place, REGION_PITCH), IN_H - 1) * IN_W +
           min(left + (int)MOD(place, REGION_PITCH), IN_W - 1);
}

INLINE void OWN(expand_tile)(PARAMS, local vec *region, int image, int top, int left, uint tile,
                             int output)
{
    int pixels[ROWS];
    vec sums[ROWS];
    EACH_ROW(m, pixels[m] = pixel_at(ARGS, top, left, tile * ROWS + m); sums[m] = 0.0f);
    NO_UNROLL for (int first = 0; first < DEPTH + UNSEEN_ZERO; first += 4 * BLOCKS)
        EACH_BLOCK(i, add_channels(ARGS, sums, pixels, image, first + 4 * i, output));
    EACH_ROW(m, region[(tile * ROWS + m) * VECTORS] =
                    load_between(ARGS, image, pixels[m], output, sums[m]));
}

KERNEL
{
    BIND_TENSORS;
    local vec memory[REGION_TILES * ROWS * VECTORS];
    const uint vector = (uint)ITEM_ID % VECTORS, place = (uint)ITEM_ID / VECTORS;
    const uint patch = DIV(GROUP_ID, SPANS), line = DIV(patch, PATCHES_W);
    const int channel = (MOD(GROUP_ID, SPANS) * VECTORS + vector) * 4, image = DIV(line, PATCHES_H);
    const int first_y = MOD(line, PATCHES_H) * PATCH_H, first_x = MOD(patch, PATCHES_W) * PATCH_W;
    const int top = clamp(first_y * STRIDE_H - PAD_H, 0, IN_H - 1);
    const int left = clamp(first_x * STRIDE_W - PAD_W, 0, IN_W - 1);
    const bool has_channels = OUTPUTS % (VECTORS * 4) == 0 || channel < OUTPUTS;

    NO_UNROLL for (uint tile = place; has_channels && tile < REGION_TILES; tile += TURN)
        expand_tile(ARGS, memory + vector, image, top, left, tile, channel);
    barrier(CLK_LOCAL_MEM_FENCE);
    NO_UNROLL for (uint tile = place; has_channels && tile < PATCH_H * ROW_TILES; tile += TURN) {
        const int y = first_y + DIV(tile, ROW_TILES), x = first_x + MOD(tile, ROW_TILES) * PIXELS;
        if (y < OUT_H && x < OUT_W)
            window_tile(ARGS, memory, vector - ((uint)top * REGION_W + left) * VECTORS, image, y, x,
                        channel);
    }
}
