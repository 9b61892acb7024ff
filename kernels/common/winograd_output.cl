// Turns READ_PRODUCT(position) into one tile of the result, for a vector of channels.
OUTLINE void OWN(finish_tile)(PARAMS, const vec *from, uint tile, int channel)
{
    tile_origin origin = find_tile(ARGS, tile);
    vec rows[TILE][6], energy = 0.0f;
    EACH_POSITION(j, {
        vec column[6];
        // From 1, so that no square is subnormal, and so slow.
        vec squares = 1.0f;
        UNROLL for (int i = 0; i < PATCH; i++) {
            column[i] = READ_PRODUCT(i * PATCH + j);
            squares = MAD(column[i], column[i], squares);
        }
        energy += squares;
        transform_products(column);
        UNROLL for (int i = 0; i < TILE; i++)
            rows[i][j] = column[i];
    });
    EACH_LINE(i, {
        int y = origin.y + i * DILATION_H;
        transform_products(rows[i]);
        EACH_RESULT(j, {
            int x = origin.x + j * DILATION_W;
            if (IS_IN_RESULT(y, x))
                store(ARGS, origin.image, y, x, channel, rows[i][j]);
        });
    });
    if (any_lane(IS_DOUBTFUL(energy, 0.0f)))
        mend_tile(ARGS, rows, origin, channel, energy);
}

