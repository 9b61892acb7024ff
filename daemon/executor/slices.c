#include "daemon/executor/slices.h"

#include "base/util.h"
#include "daemon/executor/queued_run.h"

_Static_assert((int)MAX_STREAMS == (int)LEDGER_SLICES, "each stream has a record");

// While a slice is being enqueued, those that end go unanswered. So one that joins others is short.
enum { JOINERS_A_SLICE = 4 };
// So many keep an H200 full. More would only lie ahead of an urgent run, or take its stream.
enum { MOST_PEERS = 5 };

void slices_init(struct slices *slices, struct device *device, const struct config *config,
                 struct ledger *ledger)
{
    *slices = (struct slices){config, ledger,
                              .streams = device_open_streams(device, (int)config->streams)};
}

// After a tenth of hang_ms.
static bool is_overdue(const struct slices *slices, const struct slice *slice, int64_t now_ns)
{
    return now_ns - slice->began_ns > slices->config->hang_ms * 100000;
}

// A profile's times, and a suspect's faults, must be its own.
static bool must_be_alone(const struct run *run, int64_t now_ns)
{
    return run->profile || run->graph->is_suspected || now_ns < run->graph->alone_until_ns;
}

static int count_peers(struct slices *slices, enum priority priority)
{
    int peers = 0;
    each_slice (slice, slices)
        peers += slice->payer->priority >= priority;
    return peers;
}

// A plain wait ends sooner than leaving the device and looking back, so a client gets that unless
// another is about that is at least as urgent.
static bool expects_company(struct slices *slices, const struct run *run,
                            const struct contender *payer)
{
    const struct caller *last = &slices->last[payer->priority];
    return count_peers(slices, payer->priority) > 0 || last->payer != payer ||
           last->channel != run->requester.channel ||
           scheduler_has_rival(&run->session->executor->scheduler, payer);
}

// Bounds the work that an urgent run may find there, and lets that run in regardless. -1 for none.
static int64_t budget_for(struct slices *slices, enum priority priority, int64_t now_ns)
{
    int64_t whole_ns = slices->config->slice_us * 1000, ahead_ns = 0;
    each_slice (slice, slices) {
        if (is_overdue(slices, slice, now_ns))
            return -1;
        if (slice->payer->priority >= priority)
            ahead_ns += min64(slice->expected_ns, slice->budget_ns);
    }
    return ahead_ns > whole_ns ? -1 : ahead_ns ? whole_ns / JOINERS_A_SLICE : whole_ns;
}

static void record(struct slices *slices, const struct slice *slice)
{
    struct slice_record *entry = &slices->ledger->slices[slice->stream];
    entry->suspect = slice->run->graph->identity;
    entry->suspect.came_by_channel = slice->run->requester.channel != NULL;
    atomic_store_explicit(&entry->is_running, true, memory_order_release);
}

struct slice *slices_claim(struct slices *slices, struct run *run, struct contender *payer,
                           int64_t now_ns)
{
    bool is_alone = slices->streams == 1 || must_be_alone(run, now_ns);
    int64_t budget_ns = budget_for(slices, payer->priority, now_ns);
    int peers = count_peers(slices, payer->priority);
    if (budget_ns < 0 || slices->count >= (is_alone ? 1 : slices->streams) || peers >= MOST_PEERS)
        return NULL;
    bool is_left = !is_alone && expects_company(slices, run, payer);
    slices_charge(slices, now_ns);
    struct slice *slice = slices->items;
    while (slice->run)
        slice++;
    slice->run = run;
    slice->payer = payer;
    slice->stream = (int)(slice - slices->items);
    slice->peers = peers;
    slice->is_left = is_left;
    slice->has_overlapped = false;
    slice->budget_ns = budget_ns;
    slice->began_ns = now_ns;
    slice->expected_ns = slice->share_ns = 0;
    slices->count++;
    for (int priority = 0; priority <= (int)payer->priority; priority++)
        slices->last[priority] = (struct caller){payer, run->requester.channel};
    contender_begin_slice(payer);
    record(slices, slice);
    return slice;
}

static void charge(struct slices *slices, struct slice *slice, int64_t time_ns)
{
    slice->share_ns += time_ns;
    slice->run->device_ns += time_ns;
    counter_add(&slice->run->graph->counters->device_ns, time_ns);
    counter_add(&slices->ledger->device_ns, time_ns);
    contender_charge(slice->payer, time_ns);
}

// The time that it took to enqueue is its own, since no other could be meanwhile.
bool slices_leave(struct slices *slices, struct slice *slice)
{
    each_slice (other, slices)
        other->has_overlapped |= slices->count > 1;
    if (!slice->is_left)
        return false;
    slice->expected_ns = instance_leave(slice->run->instance);
    int64_t now_ns = monotonic_ns();
    charge(slices, slice, now_ns - slices->charged_ns);
    slices->charged_ns = now_ns;
    return true;
}

void slices_charge(struct slices *slices, int64_t now_ns)
{
    each_slice (slice, slices)
        charge(slices, slice, (now_ns - slices->charged_ns) / slices->count);
    slices->charged_ns = now_ns;
}

// The front knows a hang by the executor's silence. So an overdue slice is awaited, once those that
// are not have left the device, and with it any suspicion.
struct slice *slices_find_due(struct slices *slices, int64_t now_ns)
{
    struct slice *overdue = NULL;
    int timely = 0;
    each_slice (slice, slices) {
        if (!instance_is_busy(slice->run->instance))
            return slice;
        if (is_overdue(slices, slice, now_ns))
            overdue = slice;
        else
            timely++;
    }
    return timely ? NULL : overdue;
}

void slices_release(struct slices *slices, struct slice *slice)
{
    struct ledger *ledger = slices->ledger;
    atomic_store_explicit(&ledger->slices[slice->stream].is_running, false, memory_order_release);
    atomic_store_explicit(&ledger->last_busy_ns, slices->charged_ns, memory_order_relaxed);
    slice->run->has_overlapped |= slice->has_overlapped;
    slice->run = NULL;
    slices->count--;
}
