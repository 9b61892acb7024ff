#include "daemon/executor/answers.h"

#include "daemon/executor/channel.h"
#include "daemon/memory.h"

struct message *answer_start(struct executor *executor, const struct requester *requester,
                             const struct error *error)
{
    reply_start(&executor->message, &requester->id, error);
    return &executor->message;
}

void answer_send(struct executor *executor, const struct requester *requester)
{
    if (!requester->channel)
        role_send(&executor->message, NULL, 0);
    else if (message_finish(&executor->message))
        channel_send(requester->channel, &executor->message);
    else
        out_of_memory();
}

struct requester requester_of_call(int64_t call)
{
    return (struct requester){.id = {MSGPACK_OBJECT_POSITIVE_INTEGER, {.i64 = call}}};
}

void answer_call(struct executor *executor, int64_t call, const struct error *error)
{
    if (!call)
        return;
    struct requester requester = requester_of_call(call);
    answer_start(executor, &requester, error);
    answer_send(executor, &requester);
}
