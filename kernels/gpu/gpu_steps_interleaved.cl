// The main loop of gpu_gemm.cl in two stages, where codes are decoded or gathered. It has no
// branch, so the compiler can put one step's products between the next one's loads and their use.

INLINE void OWN(fetch_step)(PARAMS, local slot *stage, struct held *held, struct tile tile,
                            int step)
{
    fetch_b(ARGS, stage, held, tile, step * TILE_K);
    fetch_a(ARGS, stage, held, tile, step * TILE_K);
    commit_copies();
}

INLINE void OWN(finish_step)(local slot *stage, const struct held *held)
{
    deposit(stage, held);
    await_copies(0);
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void OWN(sum_steps)(PARAMS, piece sums[STRIPS][PIECES], local slot *memory, struct tile tile,
                           int first_step)
{
    struct held held;
    fetch_step(ARGS, memory, &held, tile, first_step);
    finish_step(memory, &held);
    uint full = 0;
    NO_UNROLL for (int step = 1; step < STEPS; step++, full = STAGE_SLOTS - full) {
        fetch_step(ARGS, memory + STAGE_SLOTS - full, &held, tile, first_step + step);
        multiply_tiles(sums, memory + full, memory + full + A_SLOTS);
        finish_step(memory + STAGE_SLOTS - full, &held);
    }
    multiply_tiles(sums, memory + full, memory + full + A_SLOTS);
}
