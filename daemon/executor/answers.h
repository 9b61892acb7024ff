// Replies to requests, whether they came by a channel or through the front.
#pragma once

#include "daemon/executor/executor.h"

// Where a reply goes: to a channel, or else to the front.
struct requester {
    struct channel *channel;
    msgpack_object id; // the client's, or the front's call
};

struct requester requester_of_call(int64_t call);
// Starts the executor's message as a reply, with its result or error left open.
struct message *answer_start(struct executor *executor, const struct requester *requester,
                             const struct error *error);
void answer_send(struct executor *executor, const struct requester *requester);
// An empty result or an error for the front. Call 0 wants no answer.
void answer_call(struct executor *executor, int64_t call, const struct error *error);
