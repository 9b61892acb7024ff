#include "daemon/closer.h"

#include "daemon/interrupts.h"
#include "daemon/memory.h"
#include "daemon/pool.h"
#include "proto/memfd.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

// Each stray that will not close holds a thread.
enum { MAX_STRAYS_A_USER = 256, SETTLE_US = 50 };

struct strays {
    int64_t uid;
    int count;
    LIST_ENTRY(strays) entry;
};

struct disposal {
    struct task task;
    int fd;
    struct strays *strays;
    void *bytes;
    size_t size;
    struct hole *holes;
    int hole_count;
    LIST_ENTRY(disposal) entry;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, strays) senders;
static LIST_HEAD(, disposal) unfinished;

static struct strays *strays_of(int64_t uid)
{
    struct strays *strays;
    LIST_FOREACH (strays, &senders, entry)
        if (strays->uid == uid)
            break;
    return strays;
}

static struct strays *count_stray(int64_t uid)
{
    pthread_mutex_lock(&lock);
    struct strays *strays = strays_of(uid);
    if (!strays) {
        strays = allocate_one(struct strays);
        strays->uid = uid;
        LIST_INSERT_HEAD(&senders, strays, entry);
    }
    strays->count++;
    pthread_mutex_unlock(&lock);
    return strays;
}

static void forget_stray(struct strays *strays)
{
    pthread_mutex_lock(&lock);
    if (--strays->count == 0) {
        LIST_REMOVE(strays, entry);
        free(strays);
    }
    pthread_mutex_unlock(&lock);
}

bool closer_is_backed_up(int64_t uid)
{
    pthread_mutex_lock(&lock);
    const struct strays *strays = strays_of(uid);
    bool is_backed_up = strays && strays->count >= MAX_STRAYS_A_USER;
    pthread_mutex_unlock(&lock);
    return is_backed_up;
}

// A signal ends a socket's lingering and a terminal's draining, and the descriptor still closes.
void close_impatiently(int fd)
{
    struct interrupts interrupts = interrupts_begin();
    close(fd);
    interrupts_end(interrupts);
}

static void dispose(struct task *task)
{
    struct disposal *disposal = (struct disposal *)task;
    if (disposal->bytes)
        memfd_unmap(disposal->bytes, disposal->size);
    for (int i = 0; i < disposal->hole_count; i++)
        fallocate(disposal->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  disposal->holes[i].offset, disposal->holes[i].size);
    free(disposal->holes);
    if (disposal->fd >= 0)
        close_impatiently(disposal->fd);
    if (disposal->strays)
        forget_stray(disposal->strays);
    pthread_mutex_lock(&lock);
    LIST_REMOVE(disposal, entry);
    pthread_mutex_unlock(&lock);
    free(disposal);
}

static void dispose_later(struct disposal draft)
{
    struct disposal *disposal = allocate_one(struct disposal);
    *disposal = draft;
    disposal->task.run = dispose;
    if (disposal->fd >= 0)
        fcntl(disposal->fd, F_SETFD, 0);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&unfinished, disposal, entry);
    pthread_mutex_unlock(&lock);
    pool_add(&disposal->task);
}

// A close gives up its number before it blocks, and the number may then be used again. So one that
// is yet to close is marked by lacking FD_CLOEXEC, which all that the process opens has.
static bool any_is_open(void)
{
    const struct disposal *disposal;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (disposal, &unfinished, entry)
        if (disposal->fd >= 0 && fcntl(disposal->fd, F_GETFD) == 0)
            break;
    pthread_mutex_unlock(&lock);
    return disposal;
}

bool closer_settle(void)
{
    for (; any_is_open(); usleep(SETTLE_US))
        if (pool_is_starved())
            return false;
    return true;
}

void close_later(int fd)
{
    if (fd >= 0)
        dispose_later((struct disposal){.fd = fd});
}

void close_stray(int fd, int64_t uid)
{
    dispose_later((struct disposal){.fd = fd, .strays = count_stray(uid)});
}

void unmap_later(void *bytes, size_t size)
{
    dispose_later((struct disposal){.fd = -1, .bytes = bytes, .size = size});
}

void punch_later(int fd, const struct hole *holes, int count)
{
    int copy = count > 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return;
    struct hole *own = allocate((size_t)count, sizeof *own);
    memcpy(own, holes, (size_t)count * sizeof *own);
    dispose_later((struct disposal){.fd = copy, .holes = own, .hole_count = count});
}

bool closer_start(void)
{
    return interrupts_init() && pool_start();
}
