// The core of gpu_gemm.cl on tensor cores: a warp sums PART_M rows by PART_N columns. An element
// is a half, or a pair of bytes.

#define CHUNK 8 // elements in a slot
typedef VEC(SUM, 8) OWN(chunk);
#define to_slot(values) pack_eight(values)

#define WARPS_M (TILE_M / PART_M)
#define WARPS_N (TILE_N / PART_N)
#define WARP_N ((uint)ITEM_ID / WARP % WARPS_N)
#define WARP_M ((uint)ITEM_ID / (WARP * WARPS_N) % WARPS_M)
#define SLICE ((uint)ITEM_ID / (WARP * WARPS_N * WARPS_M) % SLICES)

#define A_PITCH (TILE_K / 8)
#define a_slot(row, column) swizzle(A_PITCH, row, column)
#define b_slot(row, column) swizzle(TILE_N / 8, row, column)

// A warp has 16 rows in each strip of the tile.
#define STRIPS (PART_M / 16)
#define PIECES (PART_N / 16)
#define SUMS_PITCH (TILE_N + 8)
typedef VEC(SUM, 8) OWN(piece);

// A warp's operands for 16 of the depth.
struct OWN(operands) {
    fragment left[STRIPS], right[PIECES];
};

INLINE struct operands OWN(load_round)(local const slot *a, local const slot *b, int k)
{
    const uint first_k = SLICE * (TILE_K / SLICES);
    a += WARP_M * 16 * A_PITCH;
    b += first_k * (TILE_N / 8);
    struct operands loaded;
    UNROLL for (int i = 0; i < STRIPS; i++)
        loaded.left[i] = load_left(a, A_PITCH, i * WARPS_M * 16, (first_k + k) / 8);
    UNROLL for (int j = 0; j < PIECES; j++)
        loaded.right[j] = load_right(b, TILE_N / 8, k, (WARP_N * PIECES + j) * 2);
    return loaded;
}

INLINE void OWN(multiply_round)(piece sums[STRIPS][PIECES], struct operands operands)
{
    UNROLL for (int j = 0; j < PIECES; j++)
        UNROLL for (int i = 0; i < STRIPS; i++)
            sums[i][j] = multiply_fragments(operands.left[i], operands.right[j], sums[i][j]);
}

INLINE void OWN(multiply_tiles)(piece sums[STRIPS][PIECES], local const slot *a,
                                local const slot *b)
{
    UNROLL for (int k = 0; k < TILE_K / SLICES; k += 16)
        multiply_round(sums, load_round(a, b, k));
}

INLINE void OWN(spill_strip)(local SUM *strip, const piece sums[PIECES])
{
    local SUM *row = strip + (WARP_M * 16 + LANE / 4) * SUMS_PITCH + WARP_N * PART_N;
    UNROLL for (int j = 0; j < PIECES; j++)
        spill_pairs(row + j * 16, SUMS_PITCH, sums[j]);
}
