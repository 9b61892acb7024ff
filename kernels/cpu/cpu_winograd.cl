// A 3x3 convolution by Winograd's method in one launch. A work-group transforms a block of tiles
// into private memory; then, for each panel of its block, it makes one product for each position of
// a patch and transforms those back.

OUTLINE void OWN(multiply_position)(const vec *patches, const PANEL *panel, vec *products,
                                    int row_tiles, size_t next, int pace)
{
    lookahead ahead = {next, pace, MOST_LOOKAHEAD};
    NO_UNROLL for (int i = 0; i < row_tiles * M0; i += M0) {
        row_pointer rows[M0];
        UNROLL for (int m = 0; m < M0; m++)
            rows[m] = (row_pointer)(patches + (i + m) * RUN_PITCH);
        vec sums[M0][N0];
        clear_tile(sums);
        multiply(sums, rows, 1, panel, CHANNELS, &ahead);
        spill_tile(sums, products + i * N0, N0);
    }
}

KERNEL
{
    BIND_TENSORS;
    span row_tiles = share_of(ROW_TILES, BLOCKS_DOWN, (uint)GROUP_ID / BLOCKS_ACROSS);
    span panels = share_of(PANELS, BLOCKS_ACROSS, (uint)GROUP_ID % BLOCKS_ACROSS);
    int first = row_tiles.first * M0, count = row_tiles.count * M0;

    vec patches[POSITIONS * PATCH_PITCH], products[POSITIONS * PRODUCT_PITCH];
    vec weights[WEIGHT_STAGE];
    NO_UNROLL for (int i = 0; i < count; i++)
        NO_UNROLL for (int c = 0; c < RUN_PITCH; c++)
            transform_patch(ARGS, patches + i * RUN_PITCH + c, first + i, c * WIDTH);

    NO_UNROLL for (int p = panels.first; p < panels.first + panels.count; p++) {
        NO_UNROLL for (int position = 0; position < POSITIONS; position++)
            multiply_position(patches + position * PATCH_PITCH,
                              find_position(ARGS, p, position, weights),
                              products + position * PRODUCT_PITCH, row_tiles.count,
                              next_weights(ARGS, p, position), LOOKAHEAD);
        NO_UNROLL for (int i = 0; i < min(count, TILES - first); i++)
            NO_UNROLL for (int n = 0; n < N0 && (p * N0 + n) * WIDTH < OUTPUTS; n++)
                finish_tile(ARGS, products + i * N0 + n, first + i, (p * N0 + n) * WIDTH);
    }
}
