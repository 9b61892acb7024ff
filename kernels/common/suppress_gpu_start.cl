// Lists a line's sorted boxes as its candidates. The first place past them notes their count.
INLINE bool OWN(is_candidate)(PARAMS, int line, int i)
{
#if HAS_LEAST_SCORE
    return i < LENGTH &&
           load_score(ARGS, line, load_order(ARGS, line, i, 0), 0) > load_least_score(ARGS, 0);
#else
    return i < LENGTH;
#endif
}

INLINE void OWN(compute)(PARAMS, int line, int i)
{
    global int *state = STATE_OF(line);
    if (is_candidate(ARGS, line, i)) {
        CANDIDATES(state)[i] = load_order(ARGS, line, i, 0);
    } else if (i == 0 || is_candidate(ARGS, line, i - 1)) {
        KEPT_COUNT(state) = 0;
        CANDIDATE_COUNT(state) = i;
    }
}
