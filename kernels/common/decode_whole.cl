// Where one chunk has all the keys, its sums are the result.

INLINE void OWN(finish_vector)(PARAMS, int batch, int query, int chunk, int vector, vec sum,
                               float peak, float total)
{
    store(ARGS, batch, query, vector * WIDTH, normalised(sum, total));
}
