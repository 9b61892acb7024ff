// Sums over a work-group, in two levels. Every item must make the call.
#define GROUP_MEMORY local
#define TEAM 16
#define EXCHANGE_SIZE (GROUP_SIZE + GROUP_SIZE / TEAM)

// The sum of the values of the items before this one, and that of all.
INLINE int OWN(sum_before)(GROUP_MEMORY int *exchange, int value, int *total)
{
    int team = ITEM_ID / TEAM, place = ITEM_ID % TEAM, before = 0, sum = 0;
    exchange[ITEM_ID] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < TEAM; i++)
        before += i < place ? exchange[team * TEAM + i] : 0;
    if (place == TEAM - 1)
        exchange[GROUP_SIZE + team] = before + value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < GROUP_SIZE / TEAM; i++) {
        before += i < team ? exchange[GROUP_SIZE + i] : 0;
        sum += exchange[GROUP_SIZE + i];
    }
    *total = sum;
    return before;
}
