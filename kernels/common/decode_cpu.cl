// decode.cl on a CPU. Vectors lie along the depth, and each key and value is read once.

#define KEY_RUNS (CHUNK_KEYS / WIDTH)

INLINE void OWN(multiply_keys)(PARAMS, vec scores[GROUP_ROWS][KEY_RUNS], int batch, int first,
                               int count)
{
    vec queries[GROUP_ROWS][KEY_VECTORS];
    NO_UNROLL for (uint r = 0; r < GROUP_ROWS; r++) {
        NO_UNROLL for (int d = 0; d < KEY_VECTORS; d++)
            queries[r][d] = load_queries(ARGS, batch + r / QUERIES, r % QUERIES, d * WIDTH);
        scores[r][(count - 1) / WIDTH] = 0.0f;
    }
    NO_UNROLL for (int i = 0; i < count; i++) {
        vec key[KEY_VECTORS];
        UNROLL for (int d = 0; d < KEY_VECTORS; d++)
            key[d] = load_keys(ARGS, batch, d * WIDTH, first + i);
        UNROLL for (int r = 0; r < GROUP_ROWS; r++) {
            vec sum = key[0] * queries[r][0];
            UNROLL for (int d = 1; d < KEY_VECTORS; d++)
                sum = fma(key[d], queries[r][d], sum);
            ((float *)scores[r])[i] = sum_of_lanes(sum);
        }
    }
}

// Turns one row's products into weights, and returns their peak and their total.
INLINE float2 OWN(weigh)(PARAMS, vec scores[KEY_RUNS], int batch, int query, int first, int count)
{
    int runs = (count + WIDTH - 1) / WIDTH;
    NO_UNROLL for (int i = 0; i < runs; i++)
        scores[i] = load_scores(ARGS, batch, query, first + i * WIDTH, scores[i]);
    NO_UNROLL for (int i = count; i < runs * WIDTH; i++)
        ((float *)scores)[i] = -INFINITY;
    vec highest = -INFINITY, total = 0.0f;
    NO_UNROLL for (int i = 0; i < runs; i++)
        highest = scores[i] > highest ? scores[i] : highest;
    float peak = -INFINITY;
    UNROLL for (int lane = 0; lane < WIDTH; lane++)
        peak = ((float *)&highest)[lane] > peak ? ((float *)&highest)[lane] : peak;
    NO_UNROLL for (int i = 0; i < runs; i++) {
        scores[i] = EXP(WIDTH, scores[i] - BASE_OF(peak));
        total += scores[i];
    }
    return (float2)(peak, sum_of_lanes(total));
}

KERNEL
{
    BIND_TENSORS;
    int batch = DIV(GROUP_ID, CHUNKS) * HEADS, chunk = MOD(GROUP_ID, CHUNKS);
    int first = chunk * CHUNK_KEYS, count = min(CHUNK_KEYS, KEYS - first);
    vec scores[GROUP_ROWS][KEY_RUNS], sums[GROUP_ROWS][VALUE_VECTORS];
    float2 ends[GROUP_ROWS];
    multiply_keys(ARGS, scores, batch, first, count);
    NO_UNROLL for (uint r = 0; r < GROUP_ROWS; r++) {
        ends[r] = weigh(ARGS, scores[r], batch + r / QUERIES, r % QUERIES, first, count);
        NO_UNROLL for (int e = 0; e < VALUE_VECTORS; e++)
            sums[r][e] = 0.0f;
    }
    NO_UNROLL for (int i = 0; i < count; i++) {
        UNROLL for (int e = 0; e < VALUE_VECTORS; e++) {
            vec value = load_values(ARGS, batch, first + i, e * WIDTH);
            UNROLL for (int r = 0; r < GROUP_ROWS; r++)
                sums[r][e] = fma((vec)(((float *)scores[r])[i]), value, sums[r][e]);
        }
    }
    NO_UNROLL for (uint r = 0; r < GROUP_ROWS; r++)
        NO_UNROLL for (int e = 0; e < VALUE_VECTORS; e++)
            finish_vector(ARGS, batch + r / QUERIES, r % QUERIES, chunk, e, sums[r][e], ends[r].x,
                          ends[r].y);
}
