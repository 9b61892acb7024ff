// The main loop of gpu_gemm.cl on tensor cores, for a window of stride 1 that keeps its input's
// size. A tap of a tile's pixels is then the same run of pixels, shifted. So that run and its halo
// are copied once for each layer of TILE_K channels, and only the weights for each tap. Otherwise it
// is gpu_steps_overlapped.cl.

#define TAPS (KERNEL_H * KERNEL_W)
#define TAP_SHIFT(tap) ((tap) / KERNEL_W * DILATION_H * IN_W + (tap) % KERNEL_W * DILATION_W)
#define LAYERS (STEPS / TAPS)
#define ROUNDS (TILE_K / SLICES / 16)

// Two halos follow the stages. Then comes a line of padding, so that a lane keeps its bank there.
#define HALO_AT(layer) (BUFFERS * STAGE_SLOTS + (layer) % 2 * HALO_ROWS * A_PITCH)
#define PADDING_AT (STEP_SLOTS - 8)

// For each row that a lane reads, a bit for each tap that lies in the image.
struct OWN(taps) {
    uint inside[STRIPS][LANE_SLOTS];
};

INLINE uint OWN(taps_inside)(PARAMS, struct row row)
{
    uint across = 0, inside = 0;
    UNROLL for (int x = 0; x < KERNEL_W; x++)
        across |= (uint)((uint)(row.x + x * DILATION_W) < IN_W) << x;
    UNROLL for (int y = 0; y < KERNEL_H; y++)
        inside |= (uint)(row.y + y * DILATION_H) < IN_H ? across << y * KERNEL_W : 0;
    return inside;
}

INLINE struct taps OWN(find_taps)(PARAMS, struct tile tile)
{
    struct taps taps;
    UNROLL for (int i = 0; i < STRIPS; i++)
        UNROLL for (int j = 0; j < LANE_SLOTS; j++) {
            const uint place = (i * WARPS_M + WARP_M) * 16 + LANE_SLOT_ROW(j);
            taps.inside[i][j] = taps_inside(ARGS, row_at(ARGS, tile.batch, tile.m, place));
        }
    return taps;
}

// It joins the next step's batch of copies.
INLINE void OWN(copy_halo)(PARAMS, local slot *halo, struct tile tile, int layer)
{
    UNROLL for (int turn = 0; turn < CEIL_DIV(HALO_ROWS, A_ROWS_A_TURN); turn++) {
        const int rows = turn * A_ROWS_A_TURN, pixel = tile.m + A_ROW(turn) - PAD_H * IN_W - PAD_W;
        if (rows + A_ROWS_A_TURN <= HALO_ROWS || A_ROW(turn) < HALO_ROWS)
            copy_slot(halo + a_slot(A_ROW(0) + rows % 8, A_COLUMN), a_slot(rows / 8 * 8, 0),
                      address_a(ARGS, 0, 0, pixel, tile.batch % GROUPS,
                                layer * TILE_K + A_COLUMN * CHUNK),
                      (uint)pixel < SIZE_M);
    }
}

// The tap may be one of the next layer's.
INLINE void OWN(copy_step)(PARAMS, local slot *stage, struct tile tile, int first_layer, uint layer,
                           uint tap)
{
    layer += tap / TAPS;
    if (layer < LAYERS)
        fetch_b(ARGS, stage, 0, tile, tap % TAPS * TAP_DEPTH + (first_layer + layer) * TILE_K);
    commit_copies();
}

INLINE struct operands OWN(load_tap)(local const slot *memory, local const slot *stage,
                                     struct taps taps, uint layer, uint tap, int k)
{
    const uint first_k = SLICE * (TILE_K / SLICES);
    struct operands loaded;
    UNROLL for (int i = 0; i < STRIPS; i++) {
        uint slots[LANE_SLOTS];
        UNROLL for (int j = 0; j < LANE_SLOTS; j++) {
            const uint at = HALO_AT(layer) + a_slot(WARP_M * 16 + LANE_SLOT_ROW(j) + TAP_SHIFT(tap),
                                                    (first_k + k) / 8 + LANE_SLOT_COLUMN(j));
            slots[j] = taps.inside[i][j] >> tap & 1 ? at + i * WARPS_M * 16 * A_PITCH
                                                    : PADDING_AT + at % 8;
        }
        loaded.left[i] = left_from_slots(memory, slots);
    }
    UNROLL for (int j = 0; j < PIECES; j++)
        loaded.right[j] =
            load_right(stage + first_k * (TILE_N / 8), TILE_N / 8, k, (WARP_N * PIECES + j) * 2);
    return loaded;
}

// A constant where it can be.
#define STAGE_OF(tap) (memory + (TAPS % BUFFERS ? buffer : (tap) % BUFFERS) * STAGE_SLOTS)

INLINE void OWN(sum_steps)(PARAMS, piece sums[STRIPS][PIECES], local slot *memory, struct tile tile,
                           int first_step)
{
    const int first_layer = first_step / TAPS;
    copy_halo(ARGS, memory + HALO_AT(0), tile, first_layer);
    UNROLL for (int step = 0; step < STAGES; step++)
        copy_step(ARGS, memory + step * STAGE_SLOTS, tile, first_layer, 0, step);
    if (ITEM_ID < 8)
        memory[PADDING_AT + ITEM_ID] = to_slot((chunk)tile.padding);
    const struct taps taps = find_taps(ARGS, tile);
    await_copies(STAGES - 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    struct operands next = load_tap(memory, memory, taps, 0, 0, 0);
    uint buffer = 0;
    NO_UNROLL for (uint layer = 0; layer < LAYERS; layer++) {
        if (layer + 1 < LAYERS)
            copy_halo(ARGS, memory + HALO_AT(layer + 1), tile, first_layer + layer + 1);
        UNROLL_PRODUCTS for (uint tap = 0; tap < TAPS; tap++) {
            local slot *stage = STAGE_OF(tap);
            UNROLL for (int i = 1; i < ROUNDS; i++) {
                const struct operands current = next;
                next = load_tap(memory, stage, taps, layer, tap, i * 16);
                multiply_round(sums, current);
            }
            await_copies(STAGES - 2);
            barrier(CLK_LOCAL_MEM_FENCE);
            buffer = buffer == BUFFERS - 1 ? 0 : buffer + 1;
            const struct operands last = next;
            next = load_tap(memory, STAGE_OF(tap + 1), taps,
                            LAYERS == 1 ? 0 : layer + (tap + 1) / TAPS, (tap + 1) % TAPS, 0);
            multiply_round(sums, last);
            copy_step(ARGS, stage, tile, first_layer, layer, tap + STAGES);
        }
    }
}
