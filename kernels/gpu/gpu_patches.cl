// In place of gpu_window.cl, for gpu_expand.cl: the rows of each tile are the pixels of one region
// of an image, which holds all that a patch of the depthwise convolution's result needs.

// An open image may be smaller than a region.
#define FILLED_H SMALLER(REGION_H, IN_H)
#define FILLED_W SMALLER(REGION_W, IN_W)
#define IS_FILLED(place)                                                                           \
    (((place) < FILLED_H * REGION_W) & (FILLED_W == REGION_W || (place) % REGION_W < FILLED_W))

struct OWN(patch) {
    int image, y, x; // of its first result
    int top, left;   // of its region
};

INLINE struct patch OWN(patch_at)(PARAMS, uint number)
{
    const uint line = DIV(number, PATCHES_W);
    const int y = MOD(line, PATCHES_H) * PATCH_H, x = MOD(number, PATCHES_W) * PATCH_W;
    const struct patch patch = {
        .image = DIV(line, PATCHES_H),
        .y = y,
        .x = x,
        .top = clamp(y * STRIDE_H - PAD_H, 0, IN_H - FILLED_H),
        .left = clamp(x * STRIDE_W - PAD_W, 0, IN_W - FILLED_W),
    };
    return patch;
}

struct OWN(row) {
    int place, image, y, x;
};

struct OWN(tap) {
    int channel;
};

INLINE struct row OWN(row_at)(PARAMS, uint batch, uint first_m, uint place)
{
    const struct patch patch = patch_at(ARGS, first_m / TILE_M);
    const struct row row = {place, patch.image, patch.top + place / REGION_W,
                            patch.left + place % REGION_W};
    return row;
}

INLINE struct tap OWN(tap_at)(PARAMS, uint first_k, uint column)
{
    const struct tap tap = {first_k + column};
    return tap;
}

INLINE bool OWN(is_inside)(PARAMS, struct row row, struct tap tap)
{
    return IS_FILLED((uint)row.place) & (SIZE_K == PADDED_K || tap.channel < SIZE_K);
}

#define PLACE(row, tap) row.image, row.y, row.x, 0, tap.channel
