// Attention for a few queries over many keys, as in decoding a token. A work-group takes one chunk
// of the keys for GROUP_ROWS rows: the queries of HEADS heads that share their keys and values.

#define GROUP_ROWS (HEADS * QUERIES)
#define KEY_VECTORS ((DEPTH + WIDTH - 1) / WIDTH)
#define VALUE_VECTORS ((VALUE_DEPTH + WIDTH - 1) / WIDTH)

// What to subtract from scores. It is not the peak while every score so far is masked out.
#define BASE_OF(peak) ((peak) == -INFINITY ? 0.0f : (peak))

typedef VEC(float, WIDTH) OWN(vec);

INLINE vec OWN(normalised)(vec sum, float total)
{
    return ZEROES_NAN_ROWS && !(total > 0.0f) ? (vec)0.0f : sum * (1.0f / total);
}
