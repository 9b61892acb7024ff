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

typedef struct {
    uint vector, place;
    int channel, image, first_y, first_x, top, left;
    bool has_channels;
} OWN(share);

INLINE share OWN(share_of)(PARAMS, int group, uint item)
{
    const uint patch = DIV(group, SPANS), line = DIV(patch, PATCHES_W);
    share own;
    own.vector = item % VECTORS;
    own.place = item / VECTORS;
    own.channel = (MOD(group, SPANS) * VECTORS + own.vector) * 4;
    own.image = DIV(line, PATCHES_H);
    own.first_y = MOD(line, PATCHES_H) * PATCH_H;
    own.first_x = MOD(patch, PATCHES_W) * PATCH_W;
    own.top = clamp(own.first_y * STRIDE_H - PAD_H, 0, IN_H - 1);
    own.left = clamp(own.first_x * STRIDE_W - PAD_W, 0, IN_W - 1);
    own.has_channels = OUTPUTS % (VECTORS * 4) == 0 || own.channel < OUTPUTS;
    return own;
}

KERNEL
{
    BIND_TENSORS;
    local vec memory[REGION_TILES * ROWS * VECTORS];
    share own = share_of(ARGS, GROUP_ID, ITEM_ID);
    NO_UNROLL for (uint tile = own.place; own.has_channels && tile < REGION_TILES; tile += TURN)
        expand_tile(ARGS, memory + own.vector, own.image, own.top, own.left, tile, own.channel);
    barrier(CLK_LOCAL_MEM_FENCE);
    // Worked out again, so that it takes no registers from the product.
    own = share_of(ARGS, GROUP_ID + UNSEEN_ZERO, ITEM_ID + UNSEEN_ZERO);
    const uint origin = own.vector - ((uint)own.top * REGION_W + own.left) * VECTORS;
    NO_UNROLL for (uint tile = own.place; own.has_channels && tile < PATCH_H * ROW_TILES; tile += TURN) {
        const int y = own.first_y + DIV(tile, ROW_TILES);
        const int x = own.first_x + MOD(tile, ROW_TILES) * PIXELS;
        if (y < OUT_H && x < OUT_W)
            window_tile(ARGS, memory, origin, own.image, y, x, own.channel);
    }
}
