// A buffer or a graph lives while its handle, a queued run or a job needs it.
#pragma once

#include "daemon/executor/executor.h"

// The first member of its owner.
struct lease {
    struct job release;
    struct executor *executor;
    int64_t uid;
    int holders;
    int64_t call; // the detach or unload to answer at the end
};

// Has one holder. After the last, a job calls `release` and then frees the owner.
struct lease lease_for(int64_t uid, void (*release)(struct job *));
// True for the last holder.
bool lease_let_go(struct executor *executor, struct lease *lease);
