// Joins the chunks of one row, for one vector of its values.

INLINE void OWN(compute)(PARAMS, int row, int vector)
{
    int batch = (uint)row / QUERIES, query = (uint)row % QUERIES;
    float peak = -INFINITY, total = 0.0f;
    NO_UNROLL for (int chunk = 0; chunk < CHUNKS; chunk++)
        peak = fmax(peak, load_chunk(ARGS, batch, query, chunk, VALUE_VECTORS * WIDTH).s0);
    vec sum = 0.0f;
    NO_UNROLL for (int chunk = 0; chunk < CHUNKS; chunk++) {
        vec last = load_chunk(ARGS, batch, query, chunk, VALUE_VECTORS * WIDTH);
        float scale = EXP(1, last.s0 - BASE_OF(peak));
        total += scale * last.s1;
        sum += scale * load_chunk(ARGS, batch, query, chunk, vector * WIDTH);
    }
    store(ARGS, batch, query, vector * WIDTH, normalised(sum, total));
}
