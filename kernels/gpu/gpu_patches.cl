// In place of gpu_window.cl, for gpu_expand.cl: the rows of each tile are the pixels of one region
// of an image, which holds all that a patch of the depthwise convolution's result needs.

struct OWN(patch) {
    int image, y, x; // of its first result
    int top, left;   // of its region
};

INLINE struct patch OWN(patch_at)(uint number)
{
    const int y = number / PATCHES_W % PATCHES_H * PATCH_H, x = number % PATCHES_W * PATCH_W;
    const struct patch patch = {
        .image = number / (PATCHES_H * PATCHES_W),
        .y = y,
        .x = x,
        .top = clamp(y * STRIDE_H - PAD_H, 0, IN_H - REGION_H),
        .left = clamp(x * STRIDE_W - PAD_W, 0, IN_W - REGION_W),
    };
    return patch;
}

struct OWN(row) {
    int place, image, y, x;
};

struct OWN(tap) {
    int channel;
};

INLINE struct row OWN(row_at)(uint batch, uint first_m, uint place)
{
    const struct patch patch = patch_at(first_m / TILE_M);
    const struct row row = {place, patch.image, patch.top + place / REGION_W,
                            patch.left + place % REGION_W};
    return row;
}

INLINE struct tap OWN(tap_at)(uint first_k, uint column)
{
    const struct tap tap = {first_k + column};
    return tap;
}

INLINE bool OWN(is_inside)(struct row row, struct tap tap)
{
    return (row.place < REGION_H * REGION_W) & (SIZE_K == PADDED_K || tap.channel < SIZE_K);
}

#define PLACE(row, tap) row.image, row.y, row.x, 0, tap.channel
