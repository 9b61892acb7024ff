#include "daemon/executor/scheduler.h"

#include "base/util.h"

// A waiting priority is owed one part in so many of the time that higher ones take, and gets its
// turn once that comes to TURN_NS.
static const int owed_one_in[PRIORITY_COUNT] = {[PRIORITY_LOW] = 20, [PRIORITY_NORMAL] = 10};
enum { TURN_NS = 2000000 };

void scheduler_init(struct scheduler *scheduler)
{
    *scheduler = (struct scheduler){0};
    for (int priority = 0; priority < PRIORITY_COUNT; priority++)
        TAILQ_INIT(&scheduler->levels[priority].contenders);
}

void scheduler_add(struct scheduler *scheduler, struct contender *contender)
{
    struct level *level = &scheduler->levels[contender->priority];
    contender->user->used_ns = max64(contender->user->used_ns, level->floor_ns);
    contender->used_ns = max64(contender->used_ns, contender->user->floor_ns);
    TAILQ_INSERT_TAIL(&level->contenders, contender, entry);
}

void scheduler_remove(struct scheduler *scheduler, struct contender *contender)
{
    struct level *level = &scheduler->levels[contender->priority];
    TAILQ_REMOVE(&level->contenders, contender, entry);
    if (TAILQ_EMPTY(&level->contenders))
        level->owed_ns = min64(level->owed_ns, 0);
}

static int64_t lead_ns(const struct contender *a, const struct contender *b)
{
    return a->user == b->user ? a->used_ns - b->used_ns : a->user->used_ns - b->user->used_ns;
}

static bool is_far_ahead(const struct level *level, const struct contender *contender)
{
    const struct contender *other;
    TAILQ_FOREACH (other, &level->contenders, entry)
        if (other->is_blocked && lead_ns(contender, other) > TURN_NS)
            return true;
    return false;
}

static struct contender *pick_within(struct level *level)
{
    struct contender *best = NULL;
    struct contender *contender;
    TAILQ_FOREACH (contender, &level->contenders, entry)
        if (!contender->is_blocked && (!best || lead_ns(contender, best) < 0))
            best = contender;
    if (!best || is_far_ahead(level, best))
        return NULL;
    level->floor_ns = max64(level->floor_ns, best->user->used_ns);
    best->user->floor_ns = max64(best->user->floor_ns, best->used_ns);
    return best;
}

static bool is_owed_a_turn(const struct level *level)
{
    if (level->owed_ns < TURN_NS)
        return false;
    const struct contender *contender;
    TAILQ_FOREACH (contender, &level->contenders, entry)
        if (contender->slices)
            return false;
    return true;
}

struct contender *scheduler_pick(struct scheduler *scheduler)
{
    struct level *levels = scheduler->levels, *top = &levels[PRIORITY_COUNT - 1];
    while (top > levels && TAILQ_EMPTY(&top->contenders))
        top--;
    struct contender *picked = NULL;
    for (struct level *level = levels; !picked && level < top; level++)
        if (is_owed_a_turn(level))
            picked = pick_within(level);
    return picked ? picked : pick_within(top);
}

bool scheduler_has_rival(const struct scheduler *scheduler, const struct contender *contender)
{
    const struct contender *other;
    for (int priority = contender->priority; priority < PRIORITY_COUNT; priority++)
        TAILQ_FOREACH (other, &scheduler->levels[priority].contenders, entry)
            if (other != contender)
                return true;
    return false;
}

void contender_begin_slice(struct contender *contender)
{
    contender->slices++;
}

void contender_charge(struct contender *contender, int64_t time_ns)
{
    contender->used_ns += time_ns;
    contender->user->used_ns += time_ns;
}

void scheduler_end_slice(struct scheduler *scheduler, struct contender *contender, int64_t time_ns)
{
    contender->slices--;
    struct level *own = &scheduler->levels[contender->priority];
    // A turn that overran is paid off; time that nobody else wanted is free.
    own->owed_ns = own->owed_ns >= TURN_NS ? own->owed_ns - time_ns : 0;
    for (int priority = 0; priority < PRIORITY_HIGH; priority++) {
        struct level *level = &scheduler->levels[priority];
        if (priority < (int)contender->priority && !TAILQ_EMPTY(&level->contenders))
            level->owed_ns += time_ns / owed_one_in[priority];
    }
}
