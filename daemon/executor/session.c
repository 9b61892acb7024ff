// Sessions, and the leases on the buffers and graphs that they own.
#include "daemon/executor/executor.h"
#include "daemon/memory.h"

static struct tenant *tenant_join(struct executor *executor, int64_t uid)
{
    struct tenant *tenant = registry_find(&executor->tenants, uid);
    if (!tenant) {
        tenant = allocate_one(struct tenant);
        tenant->uid = uid;
        tenant->account = account_under(&executor->account, &executor->config);
        registry_add(&executor->tenants, uid, tenant);
    }
    tenant->sessions++;
    return tenant;
}

struct session *session_get(struct executor *executor, int64_t number, int64_t uid)
{
    struct session *session = registry_find(&executor->sessions, number);
    if (session)
        return session;
    session = allocate_one(struct session);
    session->executor = executor;
    session->number = number;
    session->tenant = tenant_join(executor, uid);
    session->account = account_under(&session->tenant->account, &executor->config);
    TAILQ_INIT(&session->channels);
    for (int priority = 0; priority < PRIORITY_COUNT; priority++) {
        struct queue *queue = &session->queues[priority];
        queue->contender.priority = (enum priority)priority;
        queue->contender.user = &session->tenant->shares[priority];
        TAILQ_INIT(&queue->runs);
    }
    registry_add(&executor->sessions, number, session);
    return session;
}

void session_close(struct session *session)
{
    struct executor *executor = session->executor;
    runs_cancel(session, NULL);
    channel_close_all(session);
    while (session->graphs.count)
        session_unload(session, session->graphs.entries[0].number, 0);
    while (session->buffers.count)
        session_detach(session, session->buffers.entries[0].number, 0);
    registry_free(&session->graphs);
    registry_free(&session->buffers);
    if (--session->tenant->sessions == 0)
        free(registry_remove(&executor->tenants, session->tenant->uid));
    op_start(&executor->message, "parted");
    put_int(&executor->message, "serial", session->number);
    role_send(&executor->message, NULL, 0);
    free(registry_remove(&executor->sessions, session->number));
}

// Answered only now, so that the memory is free when the client hears of it.
static void finish_release(struct job *job)
{
    struct lease *lease = (struct lease *)job;
    answer_call(lease->executor, lease->call, NULL);
    free(lease);
}

bool lease_let_go(struct executor *executor, struct lease *lease, void (*release)(struct job *))
{
    if (--lease->holders > 0)
        return false;
    lease->executor = executor;
    lease->release = (struct job){.work = release, .finish = finish_release, .uid = lease->uid};
    executor_add_job(executor, &lease->release);
    return true;
}
