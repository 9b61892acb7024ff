#include "daemon/front/loads.h"

#include "base/util.h"
#include "daemon/front/claims.h"
#include "daemon/front/helpers.h"
#include "daemon/front/install.h"
#include "daemon/front/lanes.h"
#include "daemon/front/service.h"
#include "daemon/role.h"
#include "proto/memfd.h"

#include <fcntl.h>

static void start(struct load *load)
{
    turn_begin(load);
    helper_start(load);
}

// Returns when it next has something to do by itself, or INT64_MAX.
static int64_t dispatch_lane(enum lane lane)
{
    for (struct load *load; (load = lane_next(lane, NULL));)
        start(load);
    struct handover handover = lane_next_handover(lane);
    if (handover.due_ns <= monotonic_ns()) {
        if (handover.due_ns)
            turn_yield(&handover.from->turn);
        load_set_aside(handover.from);
        start(handover.to);
    }
    return handover.due_ns;
}

static int64_t dispatch(void)
{
    int64_t due_ns = claims_dispatch();
    for (int lane = 0; lane < LANE_COUNT; lane++)
        due_ns = min64(due_ns, dispatch_lane((enum lane)lane));
    return due_ns;
}

void loads_init(void)
{
    queue_init(dispatch);
}

void loads_fail_all(const struct error *error)
{
    for (struct load *next, *load = TAILQ_FIRST(queue_all()); load; load = next) {
        next = TAILQ_NEXT(load, entry);
        if (service.stopping || load_needs_device(load))
            load_fail(load, error);
    }
}

void loads_cancel(struct connection *connection)
{
    for (struct load *next, *load = TAILQ_FIRST(queue_all()); load; load = next) {
        next = TAILQ_NEXT(load, entry);
        if (load->ticket.connection == connection) {
            service.counters.loads_cancelled += !load->stale;
            load_end(load);
        }
    }
}

int loads_building(void)
{
    return lane_count_running(LANE_BUILD) + lane_count_running(LANE_TUNE);
}

static bool check_options(const struct connection *connection, const struct load_options *options,
                          struct error *error)
{
    struct target preset;
    if (options->target[0] && !target_from_name(options->target, &preset)) {
        fail(error, ERROR_BAD_REQUEST, "unknown target \"%s\"; the targets are", options->target);
        for (int i = 0; target_preset_name(i); i++)
            fail(error, error->code, "%s%s %s", error->message, i ? "," : "",
                 target_preset_name(i));
        return false;
    }
    if ((options->pin || options->tune_seconds > 0) && !connection_is_privileged(connection))
        return fail(error, ERROR_PERMISSION_DENIED, "only root and the daemon's own user may %s",
                    options->pin ? "pin" : "tune");
    return options->method != METHOD_LOAD ||
           account_fits(&connection->account, RESOURCE_HANDLES, 1, error);
}

static struct descriptor *keep_frame(const struct frame_reader *reader, struct error *error)
{
    int fd = reader->spilled ? fcntl(reader->spill_fd, F_DUPFD_CLOEXEC, 0)
                             : memfd_from_bytes("opfuse-frame", reader->bytes, reader->size, error);
    if (fd < 0 && reader->spilled)
        out_of_descriptors(error);
    if (fd >= 0 && descriptor_fits(fd, error))
        return descriptor_adopt(fd);
    if (fd >= 0)
        close_later(fd);
    return NULL;
}

bool load_submit(const struct ticket *ticket, const struct request *request, struct error *error)
{
    struct connection *connection = ticket->connection;
    struct load draft = {.ticket = *ticket,
                         .serial = ++service.serial,
                         .frame_bytes = (int64_t)connection->link->reader.size};
    if (!load_options_read(&draft.options, request, error) ||
        !check_options(connection, &draft.options, error) ||
        !account_fits(&connection->account, RESOURCE_QUEUED_LOADS, 1, error) ||
        !account_fits(&connection->account, RESOURCE_REQUEST_BYTES, draft.frame_bytes, error) ||
        (map_get(request->map, "file") && !(draft.file = ticket_take_file(ticket, error))) ||
        !(draft.frame = keep_frame(&connection->link->reader, error))) {
        descriptor_release(draft.file);
        return false;
    }
    account_add(&connection->account, RESOURCE_QUEUED_LOADS, 1);
    account_add(&connection->account, RESOURCE_REQUEST_BYTES, draft.frame_bytes);
    queue_add(&draft);
    return true;
}

static struct load draft_from(const struct loaded_plan *plan)
{
    return (struct load){.ticket.connection = plan->graph->connection,
                         .serial = ++service.serial,
                         .options = plan->graph->options,
                         .graph = plan->graph,
                         .frame = descriptor_hold(plan->executable),
                         .hash = plan->graph->hash};
}

// It takes its turn in the lanes as its connection's loads do.
void loads_add_plan(struct loaded_graph *graph, const msgpack_object *example)
{
    struct error error;
    daemon_is_stopping(&error);
    if (service.stopping ||
        !account_take(&graph->connection->account, RESOURCE_QUEUED_LOADS, 1, &error)) {
        install_end_planning(graph, &error);
        return;
    }
    struct load draft = draft_from(first_plan(graph));
    message_start(&draft.example);
    put_entries(&draft.example, example);
    message_complete(&draft.example);
    graph->is_planning = true;
    queue_add(&draft);
}

void loads_rebuild(struct loaded_plan *plan, bool is_wanted)
{
    struct load *load;
    TAILQ_FOREACH (load, queue_all(), entry)
        if (load->stale == plan)
            break;
    if (!load) {
        struct load draft = draft_from(plan);
        draft.stale = plan;
        draft.options.cache_only = false; // it has been loaded, so it must go on working
        load = queue_add(&draft);
    }
    load->is_background = !is_wanted;
    queue_wake();
}

void loads_cancel_for(const struct loaded_plan *plan)
{
    for (struct load *next, *load = TAILQ_FIRST(queue_all()); load; load = next) {
        next = TAILQ_NEXT(load, entry);
        if (load->graph == plan->graph &&
            (load->stale ? load->stale : first_plan(load->graph)) == plan)
            load_end(load);
    }
}
