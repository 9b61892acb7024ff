// Orders that the executor must answer. They wait while there is no executor, and outlive one.
#pragma once

#include "daemon/front/connection.h"
#include "daemon/ledger.h"

// An order to the executor, kept until it is answered so that a successor can be given it again.
struct call {
    int64_t serial;
    struct ticket ticket;
    struct message order;
    struct cargo cargo;
    bool is_run, was_sent;
    bool has_state; // a run that is never repeated
    int64_t bytes;  // to allocate
    int losses;     // executors that have died holding it, with no other cause found
    void *subject;  // the buffer or the graph that it is about, or NULL
    struct call *next_spare;
    // Replies to the client. With an `error`, `result` is NULL or else that error's whole map.
    void (*on_answer)(struct call *call, const msgpack_object *result, const struct error *error);
};

// Of an executor's death.
struct findings {
    const struct suspect *culprit; // the run to fail, or NULL
    bool is_explained;             // and so the other calls had no part in it
};

void order_start(struct message *order, const char *op, struct connection *connection);
// The caller adds to the order, then submits the call.
struct call *call_new(const struct ticket *ticket, const char *op);
// Holds the cargo for itself.
void call_submit(struct call *call, struct cargo cargo);
void calls_on_answer(const msgpack_object *answer);
void calls_send_waiting(void);
// After an executor's death: fails what cannot be tried again.
void calls_recall(struct findings findings, const struct error *error);
void calls_fail_all(const struct error *error);
void calls_drop(struct connection *connection);

bool calls_are_waiting(void);
