// What a line holds between launches: some counts, the corners and the numbers of the boxes that it
// has kept, and its candidates.
#define STATE_OF(line) (STATE + (line) * LINE_WORDS)
#define KEPT_COUNT(state) (state)[0]
#define CANDIDATE_COUNT(state) (state)[1]
#define KEPT_CORNERS(state) ((global float *)((state) + HEADER_WORDS))
#define KEPT_NUMBERS(state) ((state) + HEADER_WORDS + 4 * ROOM)
#define CANDIDATES(state) ((state) + HEADER_WORDS + 5 * ROOM)
// In place of a candidate's number.
#define DROPPED (-1)
