// A convolution of few channels on tensor cores, and the max pool after it: how many networks
// begin. A work-group computes TILE_N channels of the first for one region, and from that a patch
// of the second. The pixels under the region, its source, lie in local memory with their channels
// last. So a line of a window is a run of halves there, and lanes take their pairs straight from it.

#define SOURCE_H ((REGION_H - 1) * CONV_STRIDE_H + CONV_H)
#define SOURCE_W ((REGION_W - 1) * CONV_STRIDE_W + CONV_W)
#define SOURCE_SLOTS CEIL_DIV(SOURCE_H *SOURCE_PITCH, 8)

// Along the depth, each line of the window is padded to whole pairs.
#define RUN (CONV_W * CONV_CHANNELS)
#define RUN_PAIRS CEIL_DIV(RUN, 2)
#define ROUNDS CEIL_DIV(CONV_H *RUN_PAIRS, 8)

#define WIDTH_SLOTS (TILE_N / 8)
#define WEIGHT_SLOTS (ROUNDS * 16 * WIDTH_SLOTS)
#define PIXEL_SLOTS (WIDTH_SLOTS + 1)
#define STRIPS (PART_M / 16)
#define PIECES (TILE_N / 16)

// A lane has two pixels of each strip.
#define LANE_PLACE(i) ((uint)ITEM_ID / WARP * PART_M + (i) * 8 + LANE / 4)

INLINE void OWN(copy_weights)(PARAMS, local slot *weights, int panel)
{
    UNROLL for (int turn = 0; turn < CEIL_DIV(WEIGHT_SLOTS, GROUP_SIZE); turn++) {
        const uint i = turn * GROUP_SIZE + ITEM_ID, k = i / WIDTH_SLOTS, column = i % WIDTH_SLOTS;
        const uint line = k / (2 * RUN_PAIRS), along = k % (2 * RUN_PAIRS);
        if (i < WEIGHT_SLOTS)
            copy_slot(weights + swizzle(WIDTH_SLOTS, k, column), 0,
                      address_b(ARGS, panel, line * RUN + along, column * 8),
                      (line < CONV_H) & (along < RUN));
    }
    commit_copies();
}

#define SOURCE_TURNS CEIL_DIV(SOURCE_H *SOURCE_W, GROUP_SIZE)

// Padding is read at the nearest pixel and then dropped: without branches, the loads overlap.
INLINE void OWN(fetch_source)(PARAMS, local half *source, struct patch patch)
{
    float held[SOURCE_TURNS][CONV_CHANNELS];
    UNROLL for (int turn = 0; turn < SOURCE_TURNS; turn++) {
        const uint i = turn * GROUP_SIZE + ITEM_ID;
        const int y = patch.top * CONV_STRIDE_H - CONV_PAD_H + i / SOURCE_W;
        const int x = patch.left * CONV_STRIDE_W - CONV_PAD_W + i % SOURCE_W;
        const int near_y = clamp(y, 0, IMAGE_H - 1), near_x = clamp(x, 0, IMAGE_W - 1);
        UNROLL for (int c = 0; c < CONV_CHANNELS; c++) {
            const float nearest = load_a(ARGS, patch.image, near_y, near_x, c);
            held[turn][c] = (y == near_y) & (x == near_x) ? nearest : 0;
        }
    }
    UNROLL for (int turn = 0; turn < SOURCE_TURNS; turn++) {
        const uint i = turn * GROUP_SIZE + ITEM_ID;
        UNROLL for (int c = 0; c < CONV_CHANNELS; c++)
            if (i < SOURCE_H * SOURCE_W)
                vstore_half(held[turn][c], c,
                            source + i / SOURCE_W * SOURCE_PITCH + i % SOURCE_W * CONV_CHANNELS);
    }
}

// A zero weight would not hide a NaN that lies beyond the window.
INLINE uint OWN(pair_at)(local const uint *window, uint pair)
{
    const uint line = SMALLER(pair / RUN_PAIRS, CONV_H - 1), along = pair % RUN_PAIRS;
    const uint kept = pair >= CONV_H * RUN_PAIRS ? 0 : 2 * along + 1 == RUN ? 0xffff : ~0u;
    return window[line * (SOURCE_PITCH / 2) + along] & kept;
}

INLINE fragment OWN(gather_left)(local const uint *upper, local const uint *lower, uint first_pair)
{
    uint pairs[2][LANE_PAIRS];
    UNROLL_PRODUCTS for (int i = 0; i < LANE_PAIRS; i++) {
        pairs[0][i] = pair_at(upper, first_pair + LANE_PAIR(i));
        pairs[1][i] = pair_at(lower, first_pair + LANE_PAIR(i));
    }
    return left_from_pairs(pairs[0], pairs[1]);
}

INLINE void OWN(convolve)(float8 sums[STRIPS][PIECES], local const slot *weights,
                          local const uint *source)
{
    local const uint *windows[2 * STRIPS];
    UNROLL for (int i = 0; i < 2 * STRIPS; i++) {
        const uint place = SMALLER(LANE_PLACE(i), REGION_H * REGION_W - 1);
        windows[i] = source + place / REGION_W * (CONV_STRIDE_H * SOURCE_PITCH / 2) +
                     place % REGION_W * (CONV_STRIDE_W * CONV_CHANNELS / 2);
    }
    UNROLL_PRODUCTS for (int round = 0; round < ROUNDS; round++) {
        fragment right[PIECES];
        UNROLL_PRODUCTS for (int j = 0; j < PIECES; j++)
            right[j] = load_right(weights, WIDTH_SLOTS, round * 16, 2 * j);
        UNROLL_PRODUCTS for (int i = 0; i < STRIPS; i++) {
            const fragment left = gather_left(windows[2 * i], windows[2 * i + 1], round * 8);
            UNROLL_PRODUCTS for (int j = 0; j < PIECES; j++)
                sums[i][j] = multiply_fragments(left, right[j], round ? sums[i][j] : (float8)0);
        }
    }
}

// What lies outside the convolution's result takes the nearest place, and is never read.
INLINE float2 OWN(activate)(PARAMS, struct patch patch, uint place, int channel, float2 sums)
{
    const int y = patch.top + min((int)(place / REGION_W), FILLED_H - 1);
    const int x = patch.left + min((int)(place % REGION_W), FILLED_W - 1);
    const bool exists = CHANNELS % TILE_N == 0 || channel < CHANNELS;
    return load_between(ARGS, patch.image, y, x, exists ? channel : 0, sums);
}

INLINE void OWN(spill_region)(PARAMS, local slot *region, float8 sums[STRIPS][PIECES],
                              struct patch patch, int first_channel)
{
    UNROLL_PRODUCTS for (int i = 0; i < STRIPS; i++)
        UNROLL_PRODUCTS for (int j = 0; j < PIECES; j++) {
            const uint place = LANE_PLACE(2 * i);
            const int channel = first_channel + j * 16 + LANE % 4 * 2;
            const uint4 pairs = as_uint4(pack_halves(
                (float8)(activate(ARGS, patch, place, channel, sums[i][j].s01),
                         activate(ARGS, patch, place + 8, channel, sums[i][j].s23),
                         activate(ARGS, patch, place, channel + 8, sums[i][j].s45),
                         activate(ARGS, patch, place + 8, channel + 8, sums[i][j].s67))));
            local uint *upper = (local uint *)(region + place * PIXEL_SLOTS + 2 * j) + LANE % 4;
            upper[0] = pairs.x;
            upper[32 * PIXEL_SLOTS] = pairs.y;
            upper[4] = pairs.z;
            upper[32 * PIXEL_SLOTS + 4] = pairs.w;
        }
}

INLINE float8 OWN(pool)(PARAMS, local const slot *region, struct patch patch, int y, int x)
{
    const int top = y * STRIDE_H - PAD_H - patch.top, left = x * STRIDE_W - PAD_W - patch.left;
    slot largest = pack_halves((float8)(-INFINITY));
    UNROLL for (int i = 0; i < KERNEL_H * KERNEL_W; i++) {
        const int down = top + i / KERNEL_W * DILATION_H, across = left + i % KERNEL_W * DILATION_W;
        if (((uint)down < FILLED_H) & ((uint)across < FILLED_W))
            largest = larger_halves(largest, region[(down * REGION_W + across) * PIXEL_SLOTS]);
    }
    return vload_half8(0, (const half *)&largest);
}

KERNEL
{
    BIND_TENSORS;
    local slot memory[LARGER(WEIGHT_SLOTS + SOURCE_SLOTS, TILE_M * PIXEL_SLOTS)] ON_A_LINE;
    local slot *source = memory + WEIGHT_SLOTS;
    const int panel = (uint)GROUP_ID % CEIL_DIV(CHANNELS, TILE_N);
    const struct patch patch = patch_at(ARGS, (uint)GROUP_ID / CEIL_DIV(CHANNELS, TILE_N));
    copy_weights(ARGS, memory, panel);
    fetch_source(ARGS, (local half *)source, patch);
    await_copies(0);
    barrier(CLK_LOCAL_MEM_FENCE);

    float8 sums[STRIPS][PIECES];
    convolve(sums, memory, (local const uint *)source);
    barrier(CLK_LOCAL_MEM_FENCE);
    spill_region(ARGS, memory, sums, patch, panel * TILE_N);
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint column = (uint)ITEM_ID % WIDTH_SLOTS;
    const int channel = panel * TILE_N + column * 8;
    for (uint i = (uint)ITEM_ID / WIDTH_SLOTS; i < PATCH_H * PATCH_W; i += GROUP_SIZE / WIDTH_SLOTS) {
        const int y = patch.y + i / PATCH_W, x = patch.x + i % PATCH_W;
        if ((CHANNELS % TILE_N == 0 || channel < CHANNELS) && y < OUT_H && x < OUT_W)
            store(ARGS, patch.image, y, x, channel, pool(ARGS, memory + column, patch, y, x));
    }
}
