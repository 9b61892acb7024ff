#include "daemon/executor/session.h"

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

void session_free(struct session *session)
{
    struct executor *executor = session->executor;
    registry_free(&session->graphs);
    registry_free(&session->buffers);
    if (--session->tenant->sessions == 0)
        free(registry_remove(&executor->tenants, session->tenant->uid));
    op_start(&executor->message, "parted");
    put_int(&executor->message, "serial", session->number);
    role_send(&executor->message, NULL, 0);
    free(registry_remove(&executor->sessions, session->number));
}
