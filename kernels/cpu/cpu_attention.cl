// softmax(scores(q k)) v for a block of queries, KEY_BLOCK keys at a time, with a running maximum
// and sum. Scores are computed transposed, a query in each lane, so the softmax needs no sum across
// lanes. A chunk is one panel of queries.

#define CHUNK PANEL_WIDTH
#define KEY_PITCH ((DEPTH + WIDTH - 1) / WIDTH)
#define VALUE_PANELS ((VALUE_DEPTH + PANEL_WIDTH - 1) / PANEL_WIDTH)
#define VALUE_PITCH (VALUE_PANELS * N0)

typedef struct {
    vec queries[DEPTH * N0];
    vec highest[N0], total[N0];
    vec results[CHUNK * VALUE_PITCH];
} OWN(chunk_state);

typedef struct {
    vec keys[KEY_BLOCK * KEY_PITCH];
    vec values[VALUE_PANELS][KEY_BLOCK * N0];
    vec weights[KEY_BLOCK * N0];
    vec decay[N0]; // of earlier results, by the rise of the maximum
} OWN(block_state);

INLINE void OWN(start_chunk)(PARAMS, chunk_state *chunk, int batch, int first)
{
    NO_UNROLL for (uint i = 0; i < CHUNK; i++) {
        float *column = (float *)chunk->queries + i;
        NO_UNROLL for (int d = 0; d < DEPTH; d += WIDTH) {
            vec run = load_queries(ARGS, batch, min(first + (int)i, QUERIES - 1), d);
            for (int lane = 0; lane < WIDTH && d + lane < DEPTH; lane++)
                column[(d + lane) * PANEL_WIDTH] = ((float *)&run)[lane];
        }
        NO_UNROLL for (int e = 0; e < VALUE_PITCH; e++)
            chunk->results[i * VALUE_PITCH + e] = 0.0f;
    }
    NO_UNROLL for (int i = 0; i < N0; i++) {
        chunk->highest[i] = -INFINITY;
        chunk->total[i] = 0.0f;
    }
}

INLINE void OWN(stage_keys)(PARAMS, block_state *block, int batch, int first, int count)
{
    NO_UNROLL for (int i = 0; i < (count + M0 - 1) / M0 * M0; i++) {
        int key = min(first + i, KEYS - 1);
        NO_UNROLL for (int d = 0; d < KEY_PITCH; d++)
            block->keys[i * KEY_PITCH + d] = load_keys(ARGS, batch, d * WIDTH, key);
        NO_UNROLL for (uint e = 0; e < VALUE_PITCH; e++)
            block->values[e / N0][i * N0 + e % N0] =
                e * WIDTH < VALUE_DEPTH ? load_values(ARGS, batch, key, e * WIDTH) : (vec)0.0f;
    }
}

INLINE void OWN(multiply_keys)(const chunk_state *chunk, block_state *block, int keys)
{
    lookahead none = {0};
    NO_UNROLL for (int i = 0; i < keys; i += M0) {
        row_pointer rows[M0];
        UNROLL for (int m = 0; m < M0; m++)
            rows[m] = (row_pointer)&block->keys[(i + m) * KEY_PITCH];
        vec sums[M0][N0];
        clear_tile(sums);
        multiply(sums, rows, 1, (const float *)chunk->queries, DEPTH, &none);
        spill_tile(sums, &block->weights[i * N0], N0);
    }
}

// Turns products into weights, for the queries of vector `v`.
INLINE void OWN(weigh)(PARAMS, chunk_state *chunk, block_state *block, int v, int batch, int query,
                       int first_key, int keys)
{
    vec highest = chunk->highest[v];
    NO_UNROLL for (int i = 0; i < keys; i++) {
        vec score = load_scores(ARGS, batch, query, first_key + i, block->weights[i * N0 + v]);
        block->weights[i * N0 + v] = score;
        highest = score > highest ? score : highest;
    }
    // While all of a query's keys are masked, its weights must be 0 and not NaN.
    vec base = highest == -INFINITY ? (vec)0.0f : highest, total = 0.0f;
    NO_UNROLL for (int i = 0; i < keys; i++) {
        block->weights[i * N0 + v] = EXP(WIDTH, block->weights[i * N0 + v] - base);
        total += block->weights[i * N0 + v];
    }
    block->decay[v] = EXP(WIDTH, chunk->highest[v] - base);
    chunk->total[v] = fma(chunk->total[v], block->decay[v], total);
    chunk->highest[v] = highest;
}

INLINE void OWN(multiply_values)(chunk_state *chunk, const block_state *block, int keys,
                                 int queries)
{
    lookahead none = {0};
    NO_UNROLL for (int p = 0; p < VALUE_PANELS; p++) {
        NO_UNROLL for (int i = 0; i < queries; i += M0) {
            row_pointer rows[M0];
            vec sums[M0][N0], *results = &chunk->results[i * VALUE_PITCH + p * N0];
            UNROLL for (int m = 0; m < M0; m++) {
                rows[m] = (row_pointer)block->weights + i + m;
                UNROLL for (int n = 0; n < N0; n++)
                    sums[m][n] = results[m * VALUE_PITCH + n] * ((float *)block->decay)[i + m];
            }
            multiply(sums, rows, CHUNK, (const float *)block->values[p], keys, &none);
            spill_tile(sums, results, VALUE_PITCH);
        }
    }
}

KERNEL
{
    BIND_TENSORS;
    int batch = (uint)GROUP_ID / BLOCKS;
    span mine = share_of(CHUNKS, BLOCKS, (uint)GROUP_ID % BLOCKS);
    chunk_state chunks[MOST_CHUNKS];
    block_state block;
    NO_UNROLL for (int c = 0; c < mine.count; c++)
        start_chunk(ARGS, &chunks[c], batch, (mine.first + c) * CHUNK);

    NO_UNROLL for (int key = 0; key < KEYS; key += KEY_BLOCK) {
        int keys = min(KEY_BLOCK, KEYS - key);
        stage_keys(ARGS, &block, batch, key, keys);
        NO_UNROLL for (int c = 0; c < mine.count; c++) {
            int query = (mine.first + c) * CHUNK, queries = min(CHUNK, QUERIES - query);
            multiply_keys(&chunks[c], &block, keys);
            NO_UNROLL for (int v = 0; v * WIDTH < queries; v++)
                weigh(ARGS, &chunks[c], &block, v, batch, query + v * WIDTH, key, keys);
            multiply_values(&chunks[c], &block, keys, queries);
        }
    }

    NO_UNROLL for (uint i = 0; i < min(mine.count * CHUNK, QUERIES - mine.first * CHUNK); i++) {
        const chunk_state *chunk = &chunks[i / CHUNK];
        float total = ((const float *)chunk->total)[i % CHUNK], scale = 1.0f / total;
        bool is_zero = ZEROES_NAN_ROWS && !(total > 0.0f);
        NO_UNROLL for (int e = 0; e * WIDTH < VALUE_DEPTH; e++)
            store(ARGS, batch, mine.first * CHUNK + i, e * WIDTH,
                  is_zero ? (vec)0.0f : chunk->results[i % CHUNK * VALUE_PITCH + e] * scale);
    }
}
