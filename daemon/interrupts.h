// Bounds the system calls of a thread of the pool: between begin and end, a repeated signal cuts
// short any of its waits that can be.
#pragma once

#include <stdbool.h>
#include <time.h>

struct interrupts {
    timer_t timer;
    bool has_timer;
};

// Once for the process.
bool interrupts_init(void);
struct interrupts interrupts_begin(void);
void interrupts_end(struct interrupts interrupts);
