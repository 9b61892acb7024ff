// Answers what a helper asks of the front as it works: a client's buffers, and the store.
#pragma once

#include "daemon/front/queue.h"

// False if the message is no such question.
bool question_answer(struct load *load, const msgpack_object *message);
