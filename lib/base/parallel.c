#include "base/parallel.h"

#include "base/util.h"

#include <pthread.h>
#include <stdatomic.h>

// A stack counts against the limit on a helper's data.
enum { MAX_THREADS = 8, STACK_BYTES = 512 << 10 };

struct loop {
    atomic_int_fast64_t next;
    int64_t count;
    void (*work)(void *context, int64_t index);
    void *context;
};

static void *take_turns(void *context)
{
    struct loop *loop = context;
    for (int64_t index; (index = loop->next++) < loop->count;)
        loop->work(loop->context, index);
    return NULL;
}

void parallel_for(int64_t count, int threads, void (*work)(void *context, int64_t index),
                  void *context)
{
    struct loop loop = {0, count, work, context};
    pthread_t others[MAX_THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int started = 0;
    while (started + 1 < min64(min64(threads, MAX_THREADS), count) &&
           pthread_create(&others[started], &attributes, take_turns, &loop) == 0)
        started++;
    take_turns(&loop);
    while (started > 0)
        pthread_join(others[--started], NULL);
    pthread_attr_destroy(&attributes);
}
