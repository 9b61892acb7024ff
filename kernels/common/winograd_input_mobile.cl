// winograd_input.cl for Mali, Adreno and Intel. A pixel outside the image is read at the edge and
// then dropped, since a branch around each load would keep them from overlapping.

INLINE vec OWN(read_pixel)(PARAMS, int image, int y, int x, int channel)
{
    int row = clamp(y, 0, IN_H - 1), column = clamp(x, 0, IN_W - 1);
    vec value = load_input(ARGS, image, row, column, channel);
    return (row == y) & (column == x) ? value : (vec)0.0f;
}

INLINE void OWN(transform_row)(PARAMS, vec row[6], tile_origin origin, int i, int channel)
{
    EACH_POSITION(j, row[j] = read_pixel(ARGS, origin.image, origin.y + i * DILATION_H - PAD_H,
                                         origin.x + j * DILATION_W - PAD_W, channel));
    transform_data(row);
}

INLINE void OWN(transform_patch)(PARAMS, vec *to, uint tile, int channel)
{
    tile_origin origin = find_tile(ARGS, tile);
#if TILE == 2
    // Each row of the result needs two of the patch, so no more than two are held.
    vec a[6], b[6];
    transform_row(ARGS, a, origin, 0, channel);
    transform_row(ARGS, b, origin, 2, channel);
    EACH_POSITION(j, WRITE_PATCH(j, a[j] - b[j]));
    transform_row(ARGS, a, origin, 1, channel);
    EACH_POSITION(j, WRITE_PATCH(PATCH + j, a[j] + b[j]); WRITE_PATCH(2 * PATCH + j, b[j] - a[j]));
    transform_row(ARGS, b, origin, 3, channel);
    EACH_POSITION(j, WRITE_PATCH(3 * PATCH + j, b[j] - a[j]));
#else
    vec rows[PATCH][6], column[6];
    EACH_POSITION(i, transform_row(ARGS, rows[i], origin, i, channel));
    EACH_POSITION(j, {
        EACH_POSITION(i, column[i] = rows[i][j]);
        transform_data(column);
        EACH_POSITION(i, WRITE_PATCH(i * PATCH + j, column[i]));
    });
#endif
}

