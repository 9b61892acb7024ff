// The core of gpu_gemm.cl without tensor cores: an item sums PART_M rows by PART_N columns.

#define CHUNK 4 // elements in a slot
typedef four OWN(chunk);
#define to_slot(values) as_float4(values)

#define ITEMS_M (TILE_M / PART_M)
#define ITEMS_N (TILE_N / PART_N)
#define SLICE ((uint)ITEM_ID / (ITEMS_M * ITEMS_N))

// Four neighbours make a square, so that they read each slot in pairs: twice as fast on NVIDIA.
#define SQUARE (ITEMS_M > 1 && ITEMS_N > 1 ? 2 : 1)
#define SQUARE_ID ((uint)ITEM_ID % (ITEMS_M * ITEMS_N) / (SQUARE * SQUARE))
#define ITEM_M (SQUARE_ID / (ITEMS_N / SQUARE) * SQUARE + (uint)ITEM_ID / SQUARE % SQUARE)
#define ITEM_N (SQUARE_ID % (ITEMS_N / SQUARE) * SQUARE + (uint)ITEM_ID % SQUARE)

#define A_PITCH (TILE_K / 4)
#define a_slot(row, column) swizzle(A_PITCH, row, column)
#define b_slot(row, column) ((row) * (TILE_N / 4) + (column))

// An item has one row in each strip of the tile.
#define STRIPS PART_M
#define PIECES (PART_N / 4)
#define SUMS_PITCH TILE_N
typedef four OWN(piece);

INLINE void OWN(multiply_tiles)(piece sums[STRIPS][PIECES], local const slot *a,
                                local const slot *b)
{
    b += b_slot(SLICE * (TILE_K / SLICES), ITEM_N);
    UNROLL for (int k = 0; k < TILE_K / SLICES; k += 4) {
        four rows[STRIPS];
        const uint column = SLICE * (TILE_K / SLICES / 4) + k / 4;
        UNROLL for (int i = 0; i < STRIPS; i++) {
            const int down = i * ITEMS_M;
            rows[i] = as_four((a + a_slot(ITEM_M + down % 8, column))[down / 8 * 8 * A_PITCH]);
        }
        UNROLL for (int lane = 0; lane < 4; lane++)
            UNROLL for (int j = 0; j < PIECES; j++) {
                const four columns = as_four(b[b_slot(k + lane, j * ITEMS_N)]);
                UNROLL for (int i = 0; i < STRIPS; i++) {
                    const VEC(SUM, 2) pair = lane < 2 ? rows[i].lo : rows[i].hi;
                    sums[i][j] = add_terms(lane % 2 ? pair.y : pair.x, columns, sums[i][j]);
                }
            }
    }
}

INLINE void OWN(spill_strip)(local SUM *strip, const piece sums[PIECES])
{
    UNROLL for (int j = 0; j < PIECES; j++)
        *(local four *)(strip + ITEM_M * SUMS_PITCH + (j * ITEMS_N + ITEM_N) * 4) = sums[j];
}
