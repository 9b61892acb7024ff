// The tiles of Winograd's F(TILE, 3), for a TILE of 2 or 4. A dilated convolution is several
// interleaved plain ones, so a tile's pixels lie a dilation apart.

#define PATCH (TILE + 2)
#define POSITIONS (PATCH * PATCH)
#define IS_IN_RESULT(y, x)                                                                         \
    ((OUT_H % (TILE * DILATION_H) == 0 || y < OUT_H) &&                                            \
     (OUT_W % (TILE * DILATION_W) == 0 || x < OUT_W))

typedef struct {
    int image, y, x;
} OWN(tile_origin);

INLINE tile_origin OWN(find_tile)(PARAMS, uint tile)
{
    uint line = DIV(tile, TILES_W), across = MOD(tile, TILES_W), down = MOD(line, TILES_H);
    tile_origin origin = {DIV(line, TILES_H),
                          down / DILATION_H * (DILATION_H * TILE) + down % DILATION_H,
                          across / DILATION_W * (DILATION_W * TILE) + across % DILATION_W};
    return origin;
}
