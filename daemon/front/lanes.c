#include "daemon/front/lanes.h"

#include "base/util.h"
#include "daemon/front/service.h"
#include "daemon/front/supervisor.h"

// A look-up that yields loses all its work, and a build only the programs in hand.
static const int64_t first_turn_seconds[LANE_COUNT] = {[LANE_LOOKUP] = 10, [LANE_BUILD] = 3};
// Each handover wastes work. A short turn is worth that only for a load that may itself be short.
enum { LONG_TURN_SECONDS = 30, MAX_DOUBLINGS = 20 };

static int64_t lane_width(const struct config *config, enum lane lane)
{
    return lane == LANE_LOOKUP ? config->lookups : lane == LANE_BUILD ? config->builds : 1;
}

// The loads of a lane that have a helper.
struct running {
    struct load *loads[MAX_HELPERS_A_LANE];
    int count;
};

static struct running running_in(enum lane lane, const struct load *but)
{
    struct running running = {0};
    struct load *load;
    TAILQ_FOREACH (load, queue_all(), entry)
        if (load->helper && load->lane == lane && load != but)
            running.loads[running.count++] = load;
    return running;
}

int lane_count_running(enum lane lane)
{
    return running_in(lane, NULL).count;
}

// What decides who is next; less is sooner.
struct standing {
    int64_t user_running, user_turn, connection_running, connection_turn;
    bool is_background;
};

static struct standing standing_of(const struct load *load, const struct running *running)
{
    const struct connection *connection = load->ticket.connection;
    struct standing standing = {.user_turn = connection->user->last_turns[load->lane],
                                .connection_turn = connection->last_turns[load->lane],
                                .is_background = load->is_background};
    for (int i = 0; i < running->count; i++) {
        standing.user_running += running->loads[i]->ticket.connection->user == connection->user;
        standing.connection_running += running->loads[i]->ticket.connection == connection;
    }
    return standing;
}

static bool goes_before(struct standing a, struct standing b)
{
    if (a.is_background != b.is_background)
        return b.is_background;
    if (a.user_running != b.user_running)
        return a.user_running < b.user_running;
    if (a.user_turn != b.user_turn)
        return a.user_turn < b.user_turn;
    if (a.connection_running != b.connection_running)
        return a.connection_running < b.connection_running;
    return a.connection_turn < b.connection_turn;
}

// One connection never fills a lane, so that its endless compiles hold up only its own.
static bool may_start(struct load *load, const struct running *running)
{
    if (!load->helper && load_needs_device(load) && !executor_is_open())
        return false;
    for (int i = 0; i < running->count; i++)
        if (load_builds_the_same(load, running->loads[i])) {
            load_count_merge(load);
            return false;
        }
    int64_t width = lane_width(&service.config, load->lane);
    return running->count < width &&
           standing_of(load, running).connection_running < max64(width - 1, 1);
}

struct load *lane_next(enum lane lane, const struct load *candidate)
{
    struct running running = running_in(lane, candidate);
    struct load *best = NULL;
    struct load *load;
    TAILQ_FOREACH (load, queue_all(), entry)
        if (load->lane == lane && (!load->helper || load == candidate) &&
            may_start(load, &running) &&
            (!best || goes_before(standing_of(load, &running), standing_of(best, &running))))
            best = load;
    return best;
}

// When a running load is to make way for one that waits: INT64_MAX for never.
static int64_t handover_due(const struct load *from, const struct load *to,
                            const struct running *running)
{
    if (to->is_background > from->is_background || load_builds_the_same(from, to))
        return INT64_MAX;
    struct standing holder = standing_of(from, running), waiter = standing_of(to, running);
    if (holder.user_running > waiter.user_running + 1)
        return 0;
    bool is_shut_out = from->ticket.connection->user == to->ticket.connection->user
                           ? waiter.connection_running == 0
                           : waiter.user_running == 0;
    if (!is_shut_out && from->is_background == to->is_background)
        return INT64_MAX;
    int64_t seconds = first_turn_seconds[from->lane] << from->turn.doublings;
    if (to->turn.has_yielded && from->is_background == to->is_background)
        seconds = max64(seconds, LONG_TURN_SECONDS);
    return from->turn.began_ns + seconds * 1000000000;
}

// Of two that are due at once, the one that has done less makes way.
static bool is_sooner(struct handover a, struct handover b, const struct running *running)
{
    if (!b.from || a.due_ns != b.due_ns)
        return a.due_ns < b.due_ns;
    if (a.from != b.from)
        return a.from->turn.began_ns > b.from->turn.began_ns;
    return goes_before(standing_of(a.to, running), standing_of(b.to, running));
}

struct handover lane_next_handover(enum lane lane)
{
    struct handover best = {.due_ns = INT64_MAX};
    struct running running = running_in(lane, NULL);
    for (int i = 0; lane != LANE_TUNE && i < running.count; i++) {
        struct handover handover = {.from = running.loads[i]};
        struct running rest = running_in(lane, handover.from);
        TAILQ_FOREACH (handover.to, queue_all(), entry) {
            if (handover.to->lane != lane || handover.to->helper || !may_start(handover.to, &rest))
                continue;
            handover.due_ns = handover_due(handover.from, handover.to, &running);
            if (is_sooner(handover, best, &running))
                best = handover;
        }
    }
    return best;
}

void turn_begin(struct load *load)
{
    struct connection *connection = load->ticket.connection;
    connection->last_turns[load->lane] = connection->user->last_turns[load->lane] =
        ++service.serial;
    load->turn.began_ns = monotonic_ns();
}

// A turn may be too short for one program, or the cache may keep nothing. So turns grow until they
// are seen to get somewhere, and every load comes to an end.
void turn_yield(struct turn *turn)
{
    turn->has_yielded = true;
    turn->doublings += turn->doublings < MAX_DOUBLINGS;
}

void turn_begin_building(struct turn *turn, int64_t missing)
{
    if (missing < turn->missing) {
        turn->doublings -= turn->doublings > 0;
        turn->missing = missing;
    }
    turn->began_ns = monotonic_ns();
}

bool load_may_build(struct load *load)
{
    load->lane = LANE_BUILD;
    load->turn.doublings = 0;
    load->turn.has_yielded = false;
    queue_wake();
    if (lane_next(LANE_BUILD, load) != load)
        return false;
    turn_begin(load);
    return true;
}
