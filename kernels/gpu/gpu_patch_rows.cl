// In place of gpu_window.cl, for gpu_expand.cl: the rows of each tile are the pixels of one region.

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
