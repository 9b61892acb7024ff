// decode.cl on any GPU. In each pass an item scores one key. Then it adds up one vector of the
// values for one of SLICES slices of those keys, each with an online softmax of its own.

#define SLICES (GROUP_SIZE / VALUE_VECTORS)
#define SLICE_KEYS ((GROUP_SIZE + SLICES - 1) / SLICES)
#define SLICE ((uint)ITEM_ID / VALUE_VECTORS)
#define VECTOR ((uint)ITEM_ID % VALUE_VECTORS)

struct OWN(running) {
    float peak, total;
    vec sum;
};

// Mesa would copy an initializer from a table in memory.
INLINE void OWN(start_running)(private struct running *row)
{
    row->peak = -INFINITY;
    row->total = 0.0f;
    row->sum = 0.0f;
}

// A score is summed in four chains, or in one where registers are few.
#if IS_CRAMPED
#define SCORE float
#define ADD_TERMS(a, b, sum) MAD(a.w, b.w, MAD(a.z, b.z, MAD(a.y, b.y, MAD(a.x, b.x, sum))))
#define WHOLE(sum) (sum)
#else
#define SCORE vec
#define ADD_TERMS(a, b, sum) MAD(a, b, sum)
#define WHOLE(sum) (sum.x + sum.y + (sum.z + sum.w))
#endif

INLINE void OWN(score_key)(PARAMS, local const vec *queries, local float *scores, int batch,
                           int key)
{
    SCORE sums[GROUP_ROWS];
    EACH_ROW(r, sums[r] = 0.0f);
#pragma unroll 16
    for (int d = 0; d < KEY_VECTORS + UNSEEN_ZERO; d++) {
        vec run = load_keys(ARGS, batch, d * WIDTH, key);
        EACH_ROW(r, sums[r] = ADD_TERMS(run, queries[r * KEY_VECTORS + d], sums[r]));
    }
    EACH_ROW(r, scores[r * GROUP_SIZE] =
                    load_scores(ARGS, batch + r / QUERIES, r % QUERIES, key, WHOLE(sums[r])));
}

INLINE void OWN(raise_peak)(private struct running *row, local const float *scores, int count)
{
    float peak = row->peak;
    NO_UNROLL for (int i = SLICE; i < count; i += SLICES)
        peak = fmax(peak, scores[i]);
    float scale = EXP(1, row->peak - BASE_OF(peak));
    row->peak = peak;
    row->total *= scale;
    row->sum *= scale;
}

// A key past the end is read as the last and then dropped: without branches, the loads overlap.
INLINE void OWN(add_values)(PARAMS, private struct running *rows, local const float *scores,
                            int batch, int first, int count)
{
    EACH_ROW(r, raise_peak(&rows[r], scores + r * GROUP_SIZE, count));
#pragma unroll 8
    for (int turn = 0; turn < SLICE_KEYS + UNSEEN_ZERO; turn++) {
        int wanted = turn * SLICES + SLICE, i = min(wanted, count - 1);
        vec value = load_values(ARGS, batch, first + i, VECTOR * WIDTH);
        EACH_ROW(r, {
            float weight = EXP(1, scores[r * GROUP_SIZE + i] - BASE_OF(rows[r].peak));
            rows[r].total += i == wanted ? weight : 0.0f;
            rows[r].sum = i == wanted ? MAD((vec)weight, value, rows[r].sum) : rows[r].sum;
        });
    }
}

INLINE struct running OWN(merge_slices)(local const vec *sums, local const float2 *ends)
{
    struct running all;
    start_running(&all);
    NO_UNROLL for (int slice = 0; slice < SLICES + UNSEEN_ZERO; slice++)
        all.peak = fmax(all.peak, ends[slice].x);
#pragma unroll 4
    for (int slice = 0; slice < SLICES + UNSEEN_ZERO; slice++) {
        float scale = EXP(1, ends[slice].x - BASE_OF(all.peak));
        all.total += scale * ends[slice].y;
        all.sum += scale * sums[slice * VALUE_VECTORS + VECTOR];
    }
    return all;
}

KERNEL
{
    BIND_TENSORS;
    local vec queries[GROUP_ROWS * KEY_VECTORS], sums[GROUP_SIZE];
    local float scores[GROUP_ROWS * GROUP_SIZE];
    local float2 ends[SLICES + 1];
    const int batch = DIV(GROUP_ID, CHUNKS) * HEADS, chunk = MOD(GROUP_ID, CHUNKS);
    const int start = chunk * CHUNK_KEYS, end = start + min(CHUNK_KEYS, KEYS - start);
    NO_UNROLL for (uint i = ITEM_ID; i < GROUP_ROWS * KEY_VECTORS; i += GROUP_SIZE) {
        uint r = i / KEY_VECTORS;
        queries[i] = load_queries(ARGS, batch + r / QUERIES, r % QUERIES, i % KEY_VECTORS * WIDTH);
    }
    struct running rows[GROUP_ROWS];
    EACH_ROW(r, start_running(&rows[r]));
    NO_UNROLL for (int first = start; first < end; first += GROUP_SIZE) {
        const int count = min(GROUP_SIZE, end - first);
        barrier(CLK_LOCAL_MEM_FENCE);
        score_key(ARGS, queries, scores + ITEM_ID, batch, first + min(ITEM_ID, count - 1));
        barrier(CLK_LOCAL_MEM_FENCE);
        add_values(ARGS, rows, scores, batch, first, count);
    }
    EACH_ROW(r, {
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[ITEM_ID] = rows[r].sum;
        if (VECTOR == 0)
            ends[SLICE] = (float2)(rows[r].peak, rows[r].total);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (SLICE == 0) {
            struct running all = merge_slices(sums, ends);
            finish_vector(ARGS, batch + r / QUERIES, r % QUERIES, chunk, VECTOR, all.sum, all.peak,
                          all.total);
        }
    });
}
