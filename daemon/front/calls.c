#include "daemon/front/calls.h"

#include "daemon/front/service.h"
#include "daemon/front/supervisor.h"
#include "daemon/role.h"

// A call that was with so many executors when they died may be the cause.
enum { MAX_LOSSES = 3 };
enum { MAX_SPARES = 64, MAX_SPARE_BYTES = 4096 };

static struct registry calls;    // by serial
static struct call *spare_calls; // so that a run allocates nothing
static int spare_call_count;

void order_start(struct message *order, const char *op, struct connection *connection)
{
    op_start(order, op);
    put_int(order, "connection", connection->serial);
    put_int(order, "uid", connection->user->uid);
    connection->has_a_session = true;
}

static struct call *take_spare(void)
{
    struct call *call = spare_calls;
    if (!call)
        return allocate_one(struct call);
    spare_calls = call->next_spare;
    spare_call_count--;
    return call;
}

static void recycle(struct call *call)
{
    if (spare_call_count == MAX_SPARES || call->order.capacity > MAX_SPARE_BYTES) {
        message_free(&call->order);
        free(call);
        return;
    }
    *call = (struct call){.order = call->order, .next_spare = spare_calls};
    spare_calls = call;
    spare_call_count++;
}

struct call *call_new(const struct ticket *ticket, const char *op)
{
    struct call *call = take_spare();
    call->serial = ++service.serial;
    call->ticket = *ticket;
    order_start(&call->order, op, ticket->connection);
    put_int(&call->order, "call", call->serial);
    return call;
}

// Calls about a handle are bounded by the limit on handles; the rest count as runs.
static void charge(const struct call *call, int sign)
{
    struct account *account = &call->ticket.connection->account;
    account_add(account, RESOURCE_REQUEST_BYTES, sign * (int64_t)call->order.size);
    account_add(account, RESOURCE_QUEUED_RUNS, call->subject ? 0 : sign);
}

static void send_call(struct call *call)
{
    call->was_sent = true;
    supervisor_send(&call->order, call->cargo);
}

void call_submit(struct call *call, struct cargo cargo)
{
    call->cargo = (struct cargo){descriptor_hold(cargo.first), descriptor_hold(cargo.second)};
    charge(call, 1);
    registry_add(&calls, call->serial, call);
    if (executor_is_open())
        send_call(call);
    else
        supervisor_want();
}

static void withdraw(struct call *call)
{
    charge(call, -1);
    descriptor_release(call->cargo.first);
    descriptor_release(call->cargo.second);
    registry_remove(&calls, call->serial);
}

static void conclude(struct call *call, const msgpack_object *result, const struct error *error)
{
    withdraw(call);
    call->on_answer(call, result, error);
    recycle(call);
}

static void give_up(struct call *call, const struct error *error)
{
    service.counters.runs_failed += call->is_run;
    conclude(call, NULL, error);
}

void calls_on_answer(const msgpack_object *answer)
{
    struct call *call = registry_find(&calls, map_int(answer, "id", 0));
    const msgpack_object *result = map_get(answer, "result");
    struct error error;
    if (!result)
        error_from_map(map_get(answer, "error"), &error);
    if (call)
        conclude(call, result ? result : map_get(answer, "error"), result ? NULL : &error);
}

void calls_send_waiting(void)
{
    for (int i = 0; i < calls.count; i++)
        send_call(registry_at(&calls, i));
}

// A run can be repeated from its start, since its outputs overlap none of its inputs and no later
// run has begun. Those behind the culprit on its socket fail with it, as they may need its outputs.
// One with state cannot be repeated, since that has gone.
void calls_recall(struct findings findings, const struct error *error)
{
    const struct suspect *culprit = findings.culprit;
    struct error lost;
    fail(&lost, ERROR_STATE_LOST, "the graph's state was lost, since %s", error->message);
    for (int i = 0; i < calls.count;) {
        struct call *call = registry_at(&calls, i);
        bool is_culprit = culprit && !culprit->came_by_channel && call->is_run &&
                          call->ticket.connection->serial == culprit->connection;
        bool lost_state = call->has_state && call->was_sent;
        call->losses += call->was_sent && !findings.is_explained;
        call->was_sent = false;
        if (lost_state || is_culprit || call->losses >= MAX_LOSSES)
            give_up(call, lost_state ? &lost : error);
        else
            i++;
    }
}

void calls_fail_all(const struct error *error)
{
    while (calls.count)
        give_up(registry_at(&calls, 0), error);
}

void calls_drop(struct connection *connection)
{
    for (int i = calls.count - 1; i >= 0; i--) {
        struct call *call = registry_at(&calls, i);
        if (call->ticket.connection == connection) {
            withdraw(call);
            recycle(call);
        }
    }
}

bool calls_are_waiting(void)
{
    return calls.count > 0;
}
