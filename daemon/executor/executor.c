#include "daemon/executor/executor.h"

#include <stdlib.h>
#include <unistd.h>

void executor_tell(struct executor *executor, const char *op)
{
    op_start(&executor->message, op);
    role_send(&executor->message, NULL, 0);
}

// An idle front does not poll, so it must hear when work starts that it knows nothing of.
void executor_begin_work(struct executor *executor)
{
    executor->worked = true;
    if (executor->watched)
        return;
    executor->watched = true;
    executor_tell(executor, "working");
}

void executor_add_job(struct executor *executor, struct job *job)
{
    executor_begin_work(executor);
    jobs_add(executor->jobs, job);
}

void executor_give_up(struct executor *executor, const struct error *error, int64_t graph)
{
    op_start(&executor->message, "failed");
    put_int(&executor->message, "serial", graph);
    open_error(&executor->message, error);
    role_send(&executor->message, NULL, 0);
    _exit(EXIT_FAILURE);
}
