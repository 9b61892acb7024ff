// The left side of a product, as windows over a tensor [image, y, x, group, channel]. A row is an
// output pixel; along it run the window's taps, each of TAP_DEPTH channels. A plain matrix is an
// image one pixel high, under a window of one tap.

struct OWN(row) {
    int m, image, group, y, x;
};

struct OWN(tap) {
    int k, y, x, channel;
};

INLINE struct row OWN(row_at)(PARAMS, uint batch, uint first_m, uint place)
{
    const uint m = first_m + place;
    const uint line = IS_ONE_LINE ? 0 : DIV(m, OUT_W);
    const struct row row = {
        .m = m,
        .image = IS_ONE_IMAGE ? batch / GROUPS : DIV(line, OUT_H),
        .group = batch % GROUPS,
        .y = (int)(IS_ONE_IMAGE ? line : MOD(line, OUT_H)) * STRIDE_H - PAD_H,
        .x = (int)(IS_ONE_LINE ? m : MOD(m, OUT_W)) * STRIDE_W - PAD_W,
    };
    return row;
}

// Where a step lies within one tap, the divisions are the same for the whole group.
INLINE struct tap OWN(tap_at)(PARAMS, uint first_k, uint column)
{
    const uint k = first_k + column;
    const uint index =
        KERNEL_H * KERNEL_W == 1 ? 0 : (TAP_DEPTH % TILE_K == 0 ? first_k : k) / TAP_DEPTH;
    const struct tap tap = {
        .k = k,
        .y = index / KERNEL_W * DILATION_H,
        .x = index % KERNEL_W * DILATION_W,
        .channel = k - index * TAP_DEPTH,
    };
    return tap;
}

INLINE bool OWN(is_inside)(PARAMS, struct row row, struct tap tap)
{
    const bool in_image = ((uint)(row.y + tap.y) < IN_H) & ((uint)(row.x + tap.x) < IN_W);
    return (M_IS_WHOLE || row.m < SIZE_M) & (SIZE_K == PADDED_K || tap.k < SIZE_K) &
           (!IS_PADDED || in_image);
}

#define PLACE(row, tap) row.image, row.y + tap.y, row.x + tap.x, row.group, tap.channel
