// A patch of a window's results, and the region of an image that holds all that it needs.

// An open image may be smaller than a region.
#define FILLED_H (REGION_H < IN_H ? REGION_H : IN_H)
#define FILLED_W (REGION_W < IN_W ? REGION_W : IN_W)
#define IS_FILLED(place)                                                                           \
    (((place) < FILLED_H * REGION_W) & (FILLED_W == REGION_W || (place) % REGION_W < FILLED_W))

struct OWN(patch) {
    int image, y, x; // of its first result
    int top, left;   // of its region
};

INLINE struct patch OWN(patch_at)(PARAMS, uint number)
{
    const uint line = DIV(number, PATCHES_W);
    const int y = MOD(line, PATCHES_H) * PATCH_H, x = MOD(number, PATCHES_W) * PATCH_W;
    const struct patch patch = {
        .image = DIV(line, PATCHES_H),
        .y = y,
        .x = x,
        .top = clamp(y * STRIDE_H - PAD_H, 0, IN_H - FILLED_H),
        .left = clamp(x * STRIDE_W - PAD_W, 0, IN_W - FILLED_W),
    };
    return patch;
}
