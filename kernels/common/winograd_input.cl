// Transforms one patch of the input for a vector of channels, into WRITE_PATCH(position, value).
OUTLINE void OWN(transform_patch)(PARAMS, vec *to, uint tile, int channel)
{
    tile_origin origin = find_tile(ARGS, tile);
    vec rows[PATCH][6];
    EACH_POSITION(i, {
        int y = origin.y + i * DILATION_H - PAD_H;
        bool is_inside = origin.image < IMAGES && (uint)y < IN_H;
        UNROLL for (int j = 0; j < PATCH; j++) {
            int x = origin.x + j * DILATION_W - PAD_W;
            rows[i][j] = AS_FACTORS(is_inside && (uint)x < IN_W
                                        ? load_input(ARGS, origin.image, y, x, channel)
                                        : (vec)PATCH_PADDING);
        }
        transform_data(rows[i]);
    });
    EACH_POSITION(j, {
        vec column[6];
        UNROLL for (int i = 0; i < PATCH; i++)
            column[i] = rows[i][j];
        transform_data(column);
        UNROLL for (int i = 0; i < PATCH; i++)
            WRITE_PATCH(i * PATCH + j, column[i]);
    });
}

