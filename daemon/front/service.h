// What every part of the front may use. The parts keep the rest of its state to themselves.
#pragma once

#include "base/target.h"
#include "daemon/config.h"
#include "daemon/front/descriptor.h"
#include "daemon/ledger.h"
#include "proto/message.h"

#include <uv.h>

struct counters {
    int64_t restarts, runs_failed, runs_busy;
    int64_t loads, loads_failed, loads_merged, loads_cancelled;
    int64_t cache_hits, cache_misses, compiled, late_plans;
};

struct service {
    uv_loop_t loop;
    struct config config;
    bool is_private, stopping;
    bool keeps_cpu; // which was the default, and for which graphs may be loaded
    int64_t started_ns;
    int64_t serial; // numbers connections, calls, loads and graphs in the order of their making
    struct account account;
    struct counters counters;
    struct ledger *ledger;
    struct descriptor *ledger_file;
    struct target target;   // once an executor has opened the device
    struct digest identity; // of the target
    struct message message; // the one being written
};

extern struct service service;

// For a child that opens the device. A GPU that has come since does not draw it off the CPU.
void service_put_config(struct message *message);
