#include "daemon/front/queue.h"

#include "base/util.h"
#include "daemon/front/install.h"
#include "daemon/front/service.h"
#include "daemon/front/supervisor.h"

#include <string.h>

static struct load_list loads = TAILQ_HEAD_INITIALIZER(loads);
static uv_timer_t alarm_clock;
static int64_t (*dispatch_loads)(void);

static void on_alarm(uv_timer_t *timer)
{
    int64_t due_ns = dispatch_loads();
    if (due_ns != INT64_MAX && !uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, on_alarm,
                       (uint64_t)ceil_div(max64(due_ns - monotonic_ns(), 1), 1000000), 0);
}

void queue_init(int64_t (*dispatch)(void))
{
    dispatch_loads = dispatch;
    uv_timer_init(&service.loop, &alarm_clock);
}

void queue_wake(void)
{
    uv_timer_start(&alarm_clock, on_alarm, 0, 0);
}

const struct load_list *queue_all(void)
{
    return &loads;
}

struct load *queue_add(const struct load *draft)
{
    struct load *load = allocate_one(struct load);
    *load = *draft;
    load->lane = load->options.tune_seconds > 0 && load->options.method == METHOD_LOAD
                     ? LANE_TUNE
                     : LANE_LOOKUP;
    load->turn.missing = INT64_MAX;
    uv_timer_init(&service.loop, &load->deadline);
    load->deadline.data = load;
    TAILQ_INSERT_TAIL(&loads, load, entry);
    if (load_needs_device(load))
        supervisor_want();
    queue_wake();
    return load;
}

int64_t queue_oldest(const struct connection *connection)
{
    const struct load *load;
    TAILQ_FOREACH (load, &loads, entry)
        if (load->ticket.connection == connection && !load->graph)
            return load->serial;
    return INT64_MAX;
}

bool load_builds_the_same(const struct load *a, const struct load *b)
{
    return a != b && a->lane == LANE_BUILD && b->lane == LANE_BUILD &&
           a->options.plain == b->options.plain && strcmp(a->hash.hex, b->hash.hex) == 0;
}

void load_count_merge(struct load *load)
{
    service.counters.loads_merged += !load->was_merged;
    load->was_merged = true;
}

void load_set_aside(struct load *load)
{
    process_abandon(load->helper);
    load->helper = NULL;
    load->claims = (struct claims){0};
    store_let_go(&load->weights);
    uv_timer_stop(&load->deadline);
    queue_wake();
}

static void free_load(uv_handle_t *deadline)
{
    free(deadline->data);
}

// Those that waited for this build look in the cache again.
static void release_followers(const struct load *load)
{
    struct load *other;
    TAILQ_FOREACH (other, &loads, entry)
        if (!other->helper && load_builds_the_same(load, other))
            other->lane = LANE_LOOKUP;
}

void load_end(struct load *load)
{
    struct connection *connection = load->ticket.connection;
    if (load->helper)
        release_followers(load);
    load_set_aside(load);
    TAILQ_REMOVE(&loads, load, entry);
    account_add(&connection->account, RESOURCE_QUEUED_LOADS, load->stale ? 0 : -1);
    account_add(&connection->account, RESOURCE_REQUEST_BYTES, -load->frame_bytes);
    descriptor_release(load->frame);
    descriptor_release(load->file);
    message_free(&load->example);
    handles_sweep(connection, queue_oldest(connection));
    uv_close((uv_handle_t *)&load->deadline, free_load);
}

void load_fail(struct load *load, const struct error *error)
{
    if (load->stale) {
        install_on_rebuilt(load->stale, load->generation, NULL, error);
    } else if (load->graph) {
        install_end_planning(load->graph, error);
    } else {
        service.counters.loads_failed += load->options.method == METHOD_LOAD;
        ticket_answer(&load->ticket, NULL, error);
    }
    load_end(load);
}
