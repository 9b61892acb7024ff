// Each element counts those of its chunk that come before it. That is more work than a heap, but
// it fills a GPU, and on a short chunk it has no branch to mispredict.
INLINE void OWN(compute)(PARAMS, int line, int i)
{
    int chunk = CHUNK == LENGTH ? 0 : (uint)i / CHUNK, first = chunk * CHUNK;
    int count = min(CHUNK, LENGTH - first), rank = 0;
    PAIR pair = pair_at(ARGS, line, i);
#pragma unroll 4
    for (int j = 0; j < count && (RUN == CHUNK || rank < RUN); j++)
        rank += comes_before(pair_at(ARGS, line, first + j), pair);
    if (rank < RUN)
        PUT(line, chunk * RUN + rank, pair);
}
