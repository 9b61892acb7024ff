// Several launches, its stages, in one; lib/base/chains.h describes the table. A work-group of this
// kernel, a worker, draws the next ticket, waits until the earlier stages have finished, does that
// ticket's share of its stage, and draws again. It only ever waits for tickets that running workers
// hold, so it does not matter how many of them the device has room for.

typedef struct {
    uint drawn_before, finished_before, tickets, unused;
    ulong words[TABLE_WORDS];
} OWN(chain_table);

union OWN(chain_memory) {
    struct {
        ulong buffers[BUFFER_COUNT];
        uint ticket;
    } between; // two bodies
    ALL_ARRAYS
};

// On cache lines of their own.
#define DRAWN counters
#define FINISHED (counters + 256)

#define ITEM ((uint)get_local_id(0))
#define WORD_AT(i) table.words[stage + (i)]
#define BUFFER_AT(i) (global uchar *)memory.between.buffers[(uint)WORD_AT(i)]
#define SIZES_AT(i) as_int4((ulong2)(WORD_AT(i), WORD_AT(i + 1)))
#define END_TICKET ((uint)WORD_AT(0))
#define AWAITED ((uint)(WORD_AT(0) >> 32))
#define GROUP ((int)((uint)WORD_AT(1) + place))
#define STAGE_GROUPS ((uint)(WORD_AT(1) >> 32))
#define BODY ((uint)WORD_AT(2))
#define STAGE_WORDS ((uint)(WORD_AT(2) >> 32))
#define STAGE_TICKETS (END_TICKET - first_ticket)

// Each body's case takes its parameters, and then does these.
#define FETCH_AHEAD(weights, bytes)                                                                \
    if (is_new)                                                                                    \
    fetch_ahead((global const uchar *)(weights), bytes, place, STAGE_TICKETS)
#define AWAIT_TURN                                                                                 \
    if (ITEM == 0 && is_new && AWAITED > 0)                                                        \
        await_count(FINISHED, table.finished_before + AWAITED);                                    \
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// With no `restrict`, since the compiler would then read through a cache that goes stale.
#define DECLARE_BUFFER(i) global uchar *any_buffer##i,
#define CHOOSE_BUFFER(i) own_buffer = ITEM == i ? (ulong)any_buffer##i : own_buffer;

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
KERNEL_NAME(global uint *counters, EACH_BUFFER(DECLARE_BUFFER) const chain_table table,
            uint first_group)
{
    local union chain_memory memory;
    ulong own_buffer = 0;
    EACH_BUFFER(CHOOSE_BUFFER)
    uint stage = 0, first_ticket = 0, place = 0;
    for (bool is_new = true;;) {
        if (ITEM == 0 && is_new)
            memory.between.ticket = atomic_inc(DRAWN) - table.drawn_before;
        if (ITEM < BUFFER_COUNT)
            memory.between.buffers[ITEM] = own_buffer;
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint ticket = is_new ? memory.between.ticket : first_ticket;
        if (ticket >= table.tickets)
            return;
        for (; ticket >= END_TICKET; stage += STAGE_WORDS)
            first_ticket = END_TICKET;
        place = is_new ? ticket - first_ticket : place + STAGE_TICKETS;
        switch (BODY) {
            ALL_BODIES
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        is_new = place + STAGE_TICKETS >= STAGE_GROUPS;
        if (ITEM == GROUP_SIZE - 1 && is_new)
            count_finished(FINISHED);
    }
}
