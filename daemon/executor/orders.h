// What the executor is asked: the front's orders, and the requests on clients' channels.
//
// An order with a "call" is answered as a client's request is, with the call as its id. After
// "start" the executor says "opened", with its target. The front then orders every handle that
// there is, and its calls follow at once: each waits here for no more than it needs.
#pragma once

#include "daemon/executor/session.h"

// False once the front has closed the socket.
bool orders_read(struct executor *executor);
// The one teardown of all that a session has.
void session_close(struct session *session);
