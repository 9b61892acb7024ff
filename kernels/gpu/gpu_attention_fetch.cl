// Brings rows of queries, keys and values into local memory, with zeros past their ends.

#if Q_IS_COPIED
#define FETCH_Q(to, exists, b, i, j) copy_slot(to, 0, address_q(ARGS, b, i, j), exists)
#else
#define FETCH_Q(to, exists, b, i, j) *(to) = to_slot(exists ? load_q(ARGS, b, i, j) : (chunk)0)
#endif
#if K_IS_COPIED
#define FETCH_K(to, exists, b, i, j) copy_slot(to, 0, address_k(ARGS, b, i, j), exists)
#else
#define FETCH_K(to, exists, b, i, j) *(to) = to_slot(exists ? load_k(ARGS, b, i, j) : (chunk)0)
#endif
#if V_IS_COPIED
#define FETCH_V(to, exists, b, i, j) copy_slot(to, 0, address_v(ARGS, b, i, j), exists)
#else
#define FETCH_V(to, exists, b, i, j) *(to) = to_slot(exists ? load_v(ARGS, b, i, j) : (chunk)0)
#endif

// A row of an odd pitch ends in a slot of padding.
#define USED(pitch) ((pitch) / 2 * 2)
#define SLOT_AT(pitch, row, depth) swizzle(pitch, row, (depth) / CHUNK)

// This item's slots of a tile, as `i`.
#define EACH_SLOT(rows, pitch)                                                                     \
    UNROLL for (uint turn = 0, i = ITEM_ID; turn < CEIL_DIV((rows) * USED(pitch), GROUP_SIZE);     \
                turn++, i += GROUP_SIZE) if (i < (rows) * USED(pitch))

INLINE void OWN(fetch_queries)(PARAMS, local slot *tile, int batch, int first)
{
    EACH_SLOT(TILE_M, KEY_PITCH)
    {
        const int row = i / USED(KEY_PITCH), d = i % USED(KEY_PITCH) * CHUNK;
        const bool exists = (first + row < QUERIES) & (d < DEPTH);
        FETCH_Q(tile + SLOT_AT(KEY_PITCH, row, d), exists, batch, first + row, d);
    }
}

INLINE void OWN(fetch_keys_and_values)(PARAMS, local slot *stage, int batch, int first)
{
    EACH_SLOT(TILE_N, KEY_PITCH)
    {
        const int row = i / USED(KEY_PITCH), d = i % USED(KEY_PITCH) * CHUNK;
        const bool exists = (first + row < KEYS) & (d < DEPTH);
        FETCH_K(stage + SLOT_AT(KEY_PITCH, row, d), exists, batch, d, first + row);
    }
    EACH_SLOT(TILE_N, VALUE_PITCH)
    {
        const int row = i / USED(VALUE_PITCH), d = i % USED(VALUE_PITCH) * CHUNK;
        const bool exists = (first + row < KEYS) & (d < VALUE_DEPTH);
        local slot *to = stage + TILE_N * KEY_PITCH + SLOT_AT(VALUE_PITCH, row, d);
        FETCH_V(to, exists, batch, first + row, d);
    }
}
