// A group takes SCREENED candidates at a time. SHARES items divide the tests of each between them.
#define SHARES (GROUP_SIZE / SCREENED)
#define KEPT_BOXES(state) ((global float4 *)KEPT_CORNERS(state))

INLINE bool OWN(suppresses)(float4 kept, float4 box, float most)
{
    bool touches = (kept.x < box.z) & (kept.y < box.w) & (kept.z > box.x) & (kept.w > box.y);
    return touches && overlaps(box, kept.x, kept.y, kept.z, kept.w, most);
}

// Against this item's share of the kept boxes from `first` to `end`.
INLINE bool OWN(is_suppressed)(global int *state, float4 box, int first, int end, float most)
{
    bool is_hit = false;
#pragma unroll 4
    for (int i = first + ITEM_ID / SCREENED; i < end; i += SHARES)
        is_hit |= suppresses(KEPT_BOXES(state)[i], box, most);
    return is_hit;
}
