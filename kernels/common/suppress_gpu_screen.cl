// Drops those of a few candidates that a box of an earlier round suppresses.

KERNEL
{
    BIND_TENSORS;
    local int hits[GROUP_SIZE];
    int line = DIV(GROUP_ID, PIECES), place = MOD(GROUP_ID, PIECES) * SCREENED + ITEM_ID % SCREENED;
    global int *state = STATE_OF(line);
    int i = load_round(ARGS, 0) * SPAN + place, kept = KEPT_COUNT(state);
    bool is_open = place < SPAN && i < CANDIDATE_COUNT(state) && kept < limit_of_line(ARGS);
    hits[ITEM_ID] = is_open && is_suppressed(state, corners_of(ARGS, line, CANDIDATES(state)[i]), 0,
                                             kept, load_overlap(ARGS, 0));
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (int share = 0; share < SHARES && ITEM_ID < SCREENED; share++)
        if (hits[share * SCREENED + ITEM_ID])
            CANDIDATES(state)[i] = DROPPED;
}
