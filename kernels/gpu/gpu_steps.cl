// The main loop of gpu_gemm.cl: multiplies the oldest stage while the newest is fetched.

INLINE void OWN(sum_steps)(PARAMS, piece sums[STRIPS][PIECES], local slot *memory, struct tile tile,
                           int first_step)
{
    uint filling = 0;
    NO_UNROLL for (int ahead = 0; ahead < STEPS + STAGES - 1; ahead++) {
        local slot *next = memory + filling * STAGE_SLOTS;
        filling = filling == STAGES - 1 ? 0 : filling + 1;
        await_copies(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        struct held held;
        if (ahead < STEPS) {
            fetch_b(ARGS, next, &held, tile, (first_step + ahead) * TILE_K);
            fetch_a(ARGS, next, &held, tile, (first_step + ahead) * TILE_K);
        }
        commit_copies();
        local const slot *oldest = memory + filling * STAGE_SLOTS;
        if (ahead >= STAGES - 1)
            multiply_tiles(sums, oldest, oldest + A_SLOTS);
        if (ahead < STEPS)
            deposit(next, &held);
    }
}
