#include "daemon/executor/loader.h"

#include "daemon/memory.h"

#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

STAILQ_HEAD(chores, chore);

struct loader {
    pthread_t thread;
    int event;
    int64_t added, finished; // the main thread's counts

    pthread_mutex_t lock;
    pthread_cond_t wanted;
    struct chores waiting, done;
    bool stopping;
};

static struct chore *take_first(struct chores *chores)
{
    struct chore *chore = STAILQ_FIRST(chores);
    if (chore)
        STAILQ_REMOVE_HEAD(chores, entry);
    return chore;
}

// Graphs that come and go leave holes in the heap, whose pages malloc would keep. The caller holds
// the lock.
static void return_free_pages(struct loader *loader)
{
    pthread_mutex_unlock(&loader->lock);
    malloc_trim(0);
    pthread_mutex_lock(&loader->lock);
}

static void *serve(void *context)
{
    struct loader *loader = context;
    pthread_mutex_lock(&loader->lock);
    while (!loader->stopping) {
        struct chore *chore = take_first(&loader->waiting);
        if (!chore) {
            pthread_cond_wait(&loader->wanted, &loader->lock);
            continue;
        }
        pthread_mutex_unlock(&loader->lock);
        chore->work(chore);
        pthread_mutex_lock(&loader->lock);
        STAILQ_INSERT_TAIL(&loader->done, chore, entry);
        eventfd_write(loader->event, 1);
        if (STAILQ_EMPTY(&loader->waiting))
            return_free_pages(loader);
    }
    pthread_mutex_unlock(&loader->lock);
    return NULL;
}

struct loader *loader_start(void)
{
    struct loader *loader = allocate_one(struct loader);
    STAILQ_INIT(&loader->waiting);
    STAILQ_INIT(&loader->done);
    pthread_mutex_init(&loader->lock, NULL);
    pthread_cond_init(&loader->wanted, NULL);
    loader->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loader->event >= 0 && pthread_create(&loader->thread, NULL, serve, loader) == 0)
        return loader;
    if (loader->event >= 0)
        close(loader->event);
    free(loader);
    return NULL;
}

void loader_stop(struct loader *loader)
{
    while (!loader_is_idle(loader)) {
        poll(&(struct pollfd){.fd = loader->event, .events = POLLIN}, 1, -1);
        loader_collect(loader);
    }
    pthread_mutex_lock(&loader->lock);
    loader->stopping = true;
    pthread_cond_signal(&loader->wanted);
    pthread_mutex_unlock(&loader->lock);
    pthread_join(loader->thread, NULL);
    close(loader->event);
    free(loader);
}

void loader_add(struct loader *loader, struct chore *chore)
{
    loader->added++;
    pthread_mutex_lock(&loader->lock);
    STAILQ_INSERT_TAIL(&loader->waiting, chore, entry);
    pthread_cond_signal(&loader->wanted);
    pthread_mutex_unlock(&loader->lock);
}

int loader_descriptor(const struct loader *loader)
{
    return loader->event;
}

void loader_collect(struct loader *loader)
{
    eventfd_t ignored;
    eventfd_read(loader->event, &ignored);
    struct chores done = STAILQ_HEAD_INITIALIZER(done);
    pthread_mutex_lock(&loader->lock);
    STAILQ_CONCAT(&done, &loader->done);
    pthread_mutex_unlock(&loader->lock);
    for (struct chore *chore; (chore = take_first(&done)); loader->finished++)
        chore->finish(chore);
}

bool loader_is_idle(const struct loader *loader)
{
    return loader->added == loader->finished;
}

int64_t loader_current(const struct loader *loader)
{
    return loader_is_idle(loader) ? 0 : loader->finished + 1;
}
