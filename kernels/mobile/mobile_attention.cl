// Attention by an online softmax. A team of items takes four queries, which are the lanes of its
// peaks and totals. In each pass an item scores four keys, and then adds up one vector of the
// values for all its team's keys. Queries and keys lie transposed, and all three in whole vectors.

#define PASS_KEYS (4 * TEAM)

// What to subtract from scores. It is not the peak while every score so far is masked out.
#define BASE_OF(peak) select(peak, (float4)0.0f, (peak) == -INFINITY)

INLINE void OWN(add_outer_product)(float4 sums[4], float4 queries, float4 other)
{
    sums[0] = MAD((float4)queries.s0, other, sums[0]);
    sums[1] = MAD((float4)queries.s1, other, sums[1]);
    sums[2] = MAD((float4)queries.s2, other, sums[2]);
    sums[3] = MAD((float4)queries.s3, other, sums[3]);
}

// Leaves a vector of the four queries' scores for each of four keys, and returns their peaks.
INLINE float4 OWN(score_keys)(PARAMS, local float4 *scores, int batch, int query, int wanted)
{
    const int key = min(wanted, PADDED_KEYS - 4);
    float4 sums[4];
    EACH_LANE(q, sums[q] = 0.0f);
    NO_UNROLL for (int first = 0; first < PADDED_DEPTH + UNSEEN_ZERO; first += 4)
        EACH_LANE(d, add_outer_product(sums, load_queries(ARGS, batch, first + d, query),
                                       load_keys(ARGS, batch, first + d, key)));
    const int4 is_spare = wanted + (int4)(0, 1, 2, 3) >= KEYS;
    EACH_LANE(q, {
        float4 own = load_scores(ARGS, batch, min(query + q, QUERIES - 1), key, sums[q]);
        sums[q] = select(own, (float4)-INFINITY, is_spare);
    });
    const float4 a = (float4)(sums[0].s0, sums[1].s0, sums[2].s0, sums[3].s0);
    const float4 b = (float4)(sums[0].s1, sums[1].s1, sums[2].s1, sums[3].s1);
    const float4 c = (float4)(sums[0].s2, sums[1].s2, sums[2].s2, sums[3].s2);
    const float4 d = (float4)(sums[0].s3, sums[1].s3, sums[2].s3, sums[3].s3);
    scores[0] = a, scores[1] = b, scores[2] = c, scores[3] = d;
    return fmax(fmax(a, b), fmax(c, d));
}

INLINE void OWN(add_values)(PARAMS, float4 sums[4], local const float4 *weights, int batch,
                            int first, int channel)
{
    const int count = min(PASS_KEYS + UNSEEN_ZERO, PADDED_KEYS - first);
    NO_UNROLL for (int key = 0; key < count; key += 4)
        EACH_LANE(i, add_outer_product(sums, weights[key + i],
                                       load_values(ARGS, batch, first + key + i, channel)));
}

INLINE void OWN(scale_rows)(float4 sums[4], float4 scales)
{
    sums[0] *= scales.s0, sums[1] *= scales.s1, sums[2] *= scales.s2, sums[3] *= scales.s3;
}

// Turns an item's scores into weights, and rescales what has been summed to the team's new peaks.
INLINE void OWN(soften)(float4 sums[4], local float4 *scores, local const float4 *team_peaks,
                        float4 *own_peak, float4 *own_total)
{
    float4 peak = *own_peak;
    NO_UNROLL for (int other = 0; other < TEAM + UNSEEN_ZERO; other += 4)
        EACH_LANE(i, peak = fmax(peak, team_peaks[other + i]));
    const float4 base = BASE_OF(peak), scales = EXP(4, *own_peak - base);
    scale_rows(sums, scales);
    float4 total = *own_total * scales;
    EACH_LANE(i, total += scores[i] = EXP(4, scores[i] - base));
    *own_peak = peak;
    *own_total = total;
}

INLINE void OWN(finish_row)(PARAMS, int batch, int query, int channel, float4 sum, float total)
{
    if (query < QUERIES && channel < VALUE_DEPTH)
        store(ARGS, batch, query, channel,
              ZEROES_NAN_ROWS && !(total > 0.0f) ? (float4)0.0f : sum * (1.0f / total));
}

KERNEL
{
    BIND_TENSORS;
    local float4 weights[4 * GROUP_SIZE], exchange[GROUP_SIZE];
    const uint item = ITEM_ID, member = item % TEAM, leader = item - member;
    const int batch = DIV(GROUP_ID, QUERY_TILES);
    const int query = (MOD(GROUP_ID, QUERY_TILES) * (GROUP_SIZE / TEAM) + item / TEAM) * 4;
    float4 sums[4], peak = -INFINITY, total = 0.0f;
    EACH_LANE(q, sums[q] = 0.0f);
    NO_UNROLL for (int first = 0; first < KEYS + UNSEEN_ZERO; first += PASS_KEYS) {
        exchange[item] = score_keys(ARGS, weights + 4 * item, batch, min(query, PADDED_QUERIES - 4),
                                    first + 4 * member);
        barrier(CLK_LOCAL_MEM_FENCE);
        soften(sums, weights + 4 * item, exchange + leader, &peak, &total);
        barrier(CLK_LOCAL_MEM_FENCE);
        add_values(ARGS, sums, weights + 4 * leader, batch, first,
                   min(member, (uint)(VALUE_DEPTH - 1) / 4) * 4);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    exchange[item] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    total = 0.0f;
    NO_UNROLL for (int other = 0; other < TEAM + UNSEEN_ZERO; other++)
        total += exchange[leader + other];
    finish_row(ARGS, batch, query, member * 4, sums[0], total.s0);
    finish_row(ARGS, batch, query + 1, member * 4, sums[1], total.s1);
    finish_row(ARGS, batch, query + 2, member * 4, sums[2], total.s2);
    finish_row(ARGS, batch, query + 3, member * 4, sums[3], total.s3);
}
