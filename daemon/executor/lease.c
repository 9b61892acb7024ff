#include "daemon/executor/lease.h"

#include "daemon/executor/answers.h"

#include <stdlib.h>

// Answered only now, so that the memory is free when the client hears of it.
static void finish_release(struct job *job)
{
    struct lease *lease = (struct lease *)job;
    answer_call(lease->executor, lease->call, NULL);
    free(lease);
}

struct lease lease_for(int64_t uid, void (*release)(struct job *))
{
    return (struct lease){
        {.work = release, .finish = finish_release, .uid = uid}, .uid = uid, .holders = 1};
}

bool lease_let_go(struct executor *executor, struct lease *lease)
{
    if (--lease->holders > 0)
        return false;
    lease->executor = executor;
    executor_add_job(executor, &lease->release);
    return true;
}
