// The results of `hello` and `status`.
#pragma once

#include "daemon/front/connection.h"

void put_hello(struct message *reply, const struct connection *asker);
void put_status(struct message *reply, const struct connection *asker);
