// Local memory is moved in slots of 16 bytes: four floats or eight halves, or words of their sizes.
typedef float4 OWN(slot);
typedef VEC(SUM, 4) OWN(four);

#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

// NVIDIA's driver starts local memory 16 bytes into a line, and a background copy that straddles
// lines runs at half the speed.
#define ON_A_LINE __attribute__((aligned(128)))

#define WARP 32
#define LANE ((uint)ITEM_ID % WARP)

// Where a slot lies in a tile that is `width` slots wide, odd or a power of two. Either way, eight
// consecutive rows of one column fall in different banks.
INLINE uint OWN(swizzle)(uint width, uint row, uint column)
{
    if (width % 2)
        return row * width + column;
    const uint turn = width >= 8 ? row % 8 : row / (8 / SMALLER(width, 8)) % width;
    return row * width + (column ^ turn);
}

// A warp holds a 16x16 matrix as eight sums in each lane: with r = LANE / 4 and c = LANE % 4 * 2,
// the pairs that start at (r, c), (r + 8, c), (r, c + 8) and (r + 8, c + 8). This writes them,
// given the start of row r.
INLINE void OWN(spill_pairs)(local SUM *row, uint pitch, VEC(SUM, 8) pairs)
{
    local VEC(SUM, 2) *upper = (local VEC(SUM, 2) *)row + LANE % 4, *lower = upper + 4 * pitch;
    upper[0] = pairs.s01;
    lower[0] = pairs.s23;
    upper[4] = pairs.s45;
    lower[4] = pairs.s67;
}
