// Starts the executor, watches it for hangs, and replaces it when it dies.
#pragma once

#include "daemon/front/link.h"
#include "proto/decode.h"

struct death {
    enum {
        DEATH_FAULT,       // it crashed, hung or lost the device, and the ledger shows under what
        DEATH_KILLED,      // by a SIGKILL from outside
        DEATH_STUCK_JOB,   // which was installing `graph`, unless that is 0
        DEATH_LOST_DEVICE, // as the install of `graph` found
        DEATH_PAUSED,
        DEATH_REPLACED, // by the front, for reasons of its own
        DEATH_MOVED,    // to another device, while it held nothing
    } cause;
    int64_t graph; // a serial number
};

struct supervisor_handlers {
    void (*on_open)(void); // a new executor takes orders, and holds nothing yet
    void (*on_answer)(const msgpack_object *answer);
    void (*on_news)(const msgpack_object *news); // of a graph
    void (*on_death)(struct death death, const struct error *verdict);
    bool (*has_other_device)(const struct error *failure); // for the next start to try
    void (*on_outage)(const struct error *error); // no executor will come soon enough to wait for
    void (*on_stopped)(void);                     // after supervisor_stop
    bool (*owes_answers)(void);
};

// The first executor starts after the delay.
bool supervisor_init(const struct supervisor_handlers *handlers, int64_t delay_ms,
                     struct error *error);
// Cuts that delay short.
void supervisor_hurry(void);
// Starts an executor, unless there is one or one is due.
void supervisor_want(void);
// Dropped if no executor takes orders.
void supervisor_send(struct message *order, struct cargo cargo);
// Looks out for a hang, until the executor says that it is idle.
void supervisor_watch(void);
// Kills the executor, for no fault of what it runs.
void supervisor_replace(const struct error *why);
// The same for an idle one, whose successor will choose its device anew. That counts as no fault.
void supervisor_move(void);
// Lets the executor finish its runs and exit.
void supervisor_stop(void);

bool executor_is_open(void);
// Counts the executors that have opened the device.
int64_t executor_generation(void);
// The executor's entries in the result of `status`.
void supervisor_put_status(struct message *reply);
