// The left side of a product, as windows over a tensor [image, y, x, group, channel]. A row is an
// output pixel; along it run the window's taps, each of TAP_DEPTH channels. A plain matrix is an
// image one pixel high, under a window of one tap.

struct OWN(row) {
    int m, image, group, y, x;
};

struct OWN(tap) {
    int k, y, x, channel;
};

INLINE struct row OWN(row_at)(uint batch, uint first_m, uint place)
{
    const uint m = first_m + place;
    const bool is_one_image = SIZE_M == OUT_H * OUT_W;
    const uint pixel = is_one_image ? m : m % (OUT_H * OUT_W);
    const struct row row = {
        .m = m,
        .image = is_one_image ? batch / GROUPS : m / (OUT_H * OUT_W),
        .group = batch % GROUPS,
        .y = (int)(OUT_H == 1 ? 0 : pixel / OUT_W) * STRIDE_H - PAD_H,
        .x = (int)(OUT_H == 1 ? pixel : pixel % OUT_W) * STRIDE_W - PAD_W,
    };
    return row;
}

// Where a step lies within one tap, the divisions are the same for the whole group.
INLINE struct tap OWN(tap_at)(uint first_k, uint column)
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

INLINE bool OWN(is_inside)(struct row row, struct tap tap)
{
    const bool in_image = ((uint)(row.y + tap.y) < IN_H) & ((uint)(row.x + tap.x) < IN_W);
    return (SIZE_M % TILE_M == 0 || row.m < SIZE_M) & (SIZE_K == PADDED_K || tap.k < SIZE_K) &
           (!IS_PADDED || in_image);
}

#define PLACE(row, tap) row.image, row.y + tap.y, row.x + tap.x, row.group, tap.channel
