// Kept boxes lie in tiles, each with a row for each coordinate. The rest of the last tile is NaN.
#define TILE_OF(state, i) (KEPT_CORNERS(state) + (i) / TILE * TILE * 4)
#define COORDINATE(tile, row, i) VLOAD(LANES, (tile) + (row) * TILE + (i))

INLINE void OWN(keep_corners)(global int *state, int kept, float4 box)
{
    global float *tile = TILE_OF(state, kept);
    if (kept % TILE == 0)
        for (int i = 0; i < 4 * TILE; i += 16)
            vstore16((float16)NAN, 0, tile + i);
    tile += kept % TILE;
    tile[0] = box.x;
    tile[TILE] = box.y;
    tile[2 * TILE] = box.z;
    tile[3 * TILE] = box.w;
}

INLINE bool OWN(any_lane)(VEC(int, LANES) lanes)
{
#if LANES == 16
    int8 eight = lanes.lo | lanes.hi;
#else
    int8 eight = lanes;
#endif
    int4 four = eight.lo | eight.hi;
    int2 two = four.lo | four.hi;
    return (two.x | two.y) < 0;
}

// Against the kept boxes from `first` to `end`. Most tiles have none that touches the box.
INLINE bool OWN(is_suppressed)(global int *state, float4 box, int first, int end, float most)
{
#pragma unroll 1
    for (int at = first / TILE * TILE; at < end; at += TILE) {
        global const float *tile = KEPT_CORNERS(state) + 4 * at;
        VEC(int, LANES) touches = 0, hits = 0;
#pragma unroll
        for (int i = 0; i < TILE; i += LANES)
            touches |= (COORDINATE(tile, 0, i) < box.z) & (COORDINATE(tile, 1, i) < box.w) &
                       (COORDINATE(tile, 2, i) > box.x) & (COORDINATE(tile, 3, i) > box.y);
        if (!any_lane(touches))
            continue;
#pragma unroll
        for (int i = 0; i < TILE; i += LANES)
            hits |= overlaps(box, COORDINATE(tile, 0, i), COORDINATE(tile, 1, i),
                             COORDINATE(tile, 2, i), COORDINATE(tile, 3, i), most);
        if (any_lane(hits))
            return true;
    }
    return false;
}
