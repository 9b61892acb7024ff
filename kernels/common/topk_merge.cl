// Merges each line's sorted runs two by two. An item yields SPAN of the merged pairs, wherever they
// come from, so its time does not grow with the runs. The sizes are data, so that one program
// serves every pass.

// How many of the first `count` pairs in the merged order come from a.
INLINE int OWN(taken_from_first)(global const PAIR *a, int a_size, global const PAIR *b, int b_size,
                                 int count)
{
    int low = max(count - b_size, 0), high = min(count, a_size);
#pragma unroll 1
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (comes_before(a[middle], b[count - middle - 1]))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Writes `count` pairs of the merged order, from number `first` on.
INLINE void OWN(merge)(global const PAIR *a, int a_size, int b_size, int first, int count,
                       global PAIR *merged)
{
    global const PAIR *b = a + a_size;
    if (b_size == 0) {
        for (int n = 0; n < count; n++)
            merged[n] = a[first + n];
        return;
    }
    int i = taken_from_first(a, a_size, b, b_size, first), j = first - i;
#pragma unroll 1
    for (int n = 0; n < count; n++) {
        PAIR x = i < a_size ? a[i] : ~(PAIR)0, y = j < b_size ? b[j] : ~(PAIR)0;
        int takes_first = comes_before(x, y);
        merged[n] = takes_first ? x : y;
        i += takes_first;
        j += 1 - takes_first;
    }
}

KERNEL
{
    BIND_TENSORS;
    int lines = load_size(ARGS, 0), run = load_size(ARGS, 1), kept = load_size(ARGS, 2);
    int merged_run = load_size(ARGS, 3), merged_kept = load_size(ARGS, 4);
    uint id = (uint)GROUP_ID * GROUP_SIZE + ITEM_ID, spans = (merged_kept - 1) / SPAN + 1;
    if (id / spans >= lines)
        return;
    int line = id / spans, at = id % spans * SPAN, end = at + min(SPAN, merged_kept - at);
    global const PAIR *runs = (global const PAIR *)runs_at(ARGS, 0) + line * kept;
    global PAIR *merged = (global PAIR *)RESULT + line * merged_kept;
#pragma unroll 1
    for (int twin = at / merged_run; at < end; twin++) {
        int start = 2 * twin * run, a_size = min(run, kept - start);
        int first = at - twin * merged_run, count = min(end - at, merged_run - first);
        merge(runs + start, a_size, min(run, kept - start - a_size), first, count, merged + at);
        at += count;
    }
}
