// A chunk leaves its sums, and after them a vector that starts with its peak and its total.

INLINE void OWN(finish_vector)(PARAMS, int batch, int query, int chunk, int vector, vec sum,
                               float peak, float total)
{
    store(ARGS, batch, query, chunk, vector * WIDTH, sum);
    vec last = total;
    last.s0 = peak;
    if (vector == 0)
        store(ARGS, batch, query, chunk, VALUE_VECTORS * WIDTH, last);
}
