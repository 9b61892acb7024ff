#include "daemon/interrupts.h"

#include <signal.h>
#include <unistd.h>

enum { PERIOD_NS = 10000000 };

static void do_nothing(int number)
{
    (void)number;
}

bool interrupts_init(void)
{
    return sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = do_nothing}, NULL) == 0;
}

struct interrupts interrupts_begin(void)
{
    static const struct itimerspec period = {{0, PERIOD_NS}, {0, PERIOD_NS}};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};
    event._sigev_un._tid = gettid();
    struct interrupts interrupts = {0};
    interrupts.has_timer = timer_create(CLOCK_MONOTONIC, &event, &interrupts.timer) == 0;
    if (interrupts.has_timer)
        timer_settime(interrupts.timer, 0, &period, NULL);
    return interrupts;
}

void interrupts_end(struct interrupts interrupts)
{
    if (interrupts.has_timer)
        timer_delete(interrupts.timer);
}
