// A 1x1 convolution and the depthwise one after it. A work-group computes TILE_N channels of the
// first for one region, leaves them in local memory, and computes a patch of the second from there.

// An item keeps to one slot of channels.
#define QUAD ((uint)ITEM_ID % (TILE_N / 4))
#define FIRST_PIXEL ((uint)ITEM_ID / (TILE_N / 4))
#define PIXELS_A_TURN (GROUP_SIZE / (TILE_N / 4))
#define PIXEL_SLOTS (SUMS_PITCH / 4)

INLINE void OWN(activate)(PARAMS, local float4 *region, struct patch patch, int channel)
{
#pragma unroll 4
    for (uint i = FIRST_PIXEL; i < REGION_H * REGION_W; i += PIXELS_A_TURN)
        if (IS_FILLED(i))
            region[i * PIXEL_SLOTS] =
                load_between(ARGS, patch.image, patch.top + i / REGION_W, patch.left + i % REGION_W,
                             channel, region[i * PIXEL_SLOTS]);
}

INLINE float4 OWN(convolve)(PARAMS, local const float4 *region,
                            const float4 taps[KERNEL_H * KERNEL_W], struct patch patch, int y,
                            int x)
{
    const int top = y * STRIDE_H - PAD_H - patch.top, left = x * STRIDE_W - PAD_W - patch.left;
    float4 sum = 0.0f;
    UNROLL for (int i = 0; i < KERNEL_H * KERNEL_W; i++) {
        const int down = top + i / KERNEL_W * DILATION_H, across = left + i % KERNEL_W * DILATION_W;
        if (((uint)down < FILLED_H) & ((uint)across < FILLED_W))
            sum = MAD(region[(down * REGION_W + across) * PIXEL_SLOTS], taps[i], sum);
    }
    return sum;
}

KERNEL
{
    BIND_TENSORS;
    local slot memory[LARGER(BUFFERS * STAGE_SLOTS, TILE_M * PIXEL_SLOTS)] ON_A_LINE;
    const struct tile tile = tile_of(ARGS, GROUP_ID);
    const struct patch patch = patch_at(ARGS, tile.m / TILE_M);
    const int channel = tile.n + QUAD * 4;
    const bool has_channels = SIZE_N % TILE_N == 0 || channel < SIZE_N;

    piece sums[STRIPS][PIECES];
    clear_sums(sums);
    sum_steps(ARGS, sums, memory, tile, 0);
    float4 taps[KERNEL_H * KERNEL_W];
    UNROLL for (int i = 0; i < KERNEL_H * KERNEL_W; i++)
        taps[i] = load_taps(ARGS, i, has_channels ? channel : 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int i = 0; i < STRIPS; i++)
        spill_strip((local float *)memory + i * (TILE_M / STRIPS) * SUMS_PITCH, sums[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (has_channels)
        activate(ARGS, memory + QUAD, patch, channel);
    barrier(CLK_LOCAL_MEM_FENCE);

    NO_UNROLL for (uint i = FIRST_PIXEL; i < PATCH_H * PATCH_W; i += PIXELS_A_TURN) {
        const int y = patch.y + i / PATCH_W, x = patch.x + i % PATCH_W;
        if (has_channels && y < OUT_H && x < OUT_W)
            store(ARGS, patch.image, y, x, channel,
                  convolve(ARGS, memory + QUAD, taps, patch, y, x));
    }
}
