// The main loop of gpu_gemm.cl on tensor cores, where both sides are copied. Fragments are loaded
// one round ahead, across steps too, so that a warp has products to issue on either side of the
// barrier; and a stage is refilled as soon as its last fragments are in registers.

#define ROUNDS (TILE_K / SLICES / 16)

INLINE void OWN(copy_step)(PARAMS, local slot *stage, struct tile tile, int first_step, int step)
{
    if (step < STEPS) {
        fetch_b(ARGS, stage, 0, tile, (first_step + step) * TILE_K);
        fetch_a(ARGS, stage, 0, tile, (first_step + step) * TILE_K);
    }
    commit_copies();
}

INLINE void OWN(sum_steps)(PARAMS, piece sums[STRIPS][PIECES], local slot *memory, struct tile tile,
                           int first_step)
{
    NO_UNROLL for (int step = 0; step < STAGES; step++)
        copy_step(ARGS, memory + step * STAGE_SLOTS, tile, first_step, step);
    await_copies(STAGES - 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    struct operands next = load_round(memory, memory + A_SLOTS, 0);
    uint buffer = 0;
    NO_UNROLL for (int step = 0; step < STEPS; step++) {
        local slot *stage = memory + buffer * STAGE_SLOTS;
        UNROLL for (int i = 1; i < ROUNDS; i++) {
            const struct operands current = next;
            next = load_round(stage, stage + A_SLOTS, i * 16);
            multiply_round(sums, current);
        }
        await_copies(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        buffer = buffer == BUFFERS - 1 ? 0 : buffer + 1;
        const struct operands last = next;
        next = load_round(memory + buffer * STAGE_SLOTS, memory + buffer * STAGE_SLOTS + A_SLOTS, 0);
        multiply_round(sums, last);
        copy_step(ARGS, stage, tile, first_step, step + STAGES);
    }
}
