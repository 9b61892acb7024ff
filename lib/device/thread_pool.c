#include "device/thread_pool.h"

#include "base/arena.h"
#include "base/util.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// The least work that is worth another core, and an atomic operation.
enum { MIN_SHARE_NS = 2000, MIN_PIECE_NS = 1000 };
// Then a thread sleeps. It never yields: on a busy machine that gives away a whole time slice.
enum { AWAKE_NS = 100000 };
enum { CACHE_LINE = 64 };

// A number that threads wait on.
struct signal {
    _Alignas(CACHE_LINE) atomic_uint value;
    atomic_int sleepers;
};

// Groups from `first` to before `end`.
struct range {
    _Alignas(8) uint32_t first;
    uint32_t end;
};

struct member {
    // Of its share of the launch. It takes from the front, and the others from the back.
    _Alignas(CACHE_LINE) _Atomic struct range untaken;
    atomic_bool is_working;
    struct thread_pool *pool;
    pthread_t thread;
};

struct thread_pool {
    struct signal posted, unfinished; // counts of launches, and of this launch's groups

    // The launch, which stays as it is while any group is unfinished. A member that has taken none
    // may see another's `shares` and `grain`, which does no harm.
    _Alignas(CACHE_LINE) thread_pool_work *work;
    void *context;
    atomic_int shares;
    atomic_uint grain; // the fewest groups to take at once

    struct member members[MAX_POOL_THREADS];
    atomic_bool is_stopping;
    int size, leader_core;
    cpu_set_t cores;
};

static void relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

// Waking a thread takes microseconds, so each that wakes passes that on.
static void wake(struct signal *signal)
{
    if (signal->sleepers > 0)
        syscall(SYS_futex, &signal->value, FUTEX_WAKE_PRIVATE, 2, NULL, NULL, 0);
}

static bool changes_soon(struct signal *signal, unsigned old)
{
    int64_t began = monotonic_ns();
    while (signal->value == old && monotonic_ns() - began < AWAKE_NS)
        relax();
    return signal->value != old;
}

static void sleep_until_change(struct signal *signal, unsigned old)
{
    signal->sleepers++;
    while (signal->value == old)
        syscall(SYS_futex, &signal->value, FUTEX_WAIT_PRIVATE, old, NULL, NULL, 0);
    signal->sleepers--;
    wake(signal);
}

// Pieces shrink towards a share's end, so that a slow core is not left with a long one.
static bool take_piece(struct thread_pool *pool, struct member *owner, bool is_own,
                       struct range *piece)
{
    struct range old = owner->untaken, rest;
    do {
        uint32_t left = old.end - old.first;
        if (left == 0)
            return false;
        uint32_t count = (uint32_t)min64(left, max64(pool->grain, left / 8));
        *piece = rest = old;
        if (is_own)
            rest.first = piece->end = old.first + count;
        else
            rest.end = piece->first = old.end - count;
    } while (!atomic_compare_exchange_weak(&owner->untaken, &old, rest));
    return true;
}

// Returns how many groups it ran.
static uint32_t run_share(struct thread_pool *pool, struct member *owner, bool is_own)
{
    uint32_t groups = 0;
    for (struct range piece; take_piece(pool, owner, is_own, &piece);) {
        pool->work(pool->context, piece.first, piece.end - piece.first);
        groups += piece.end - piece.first;
    }
    if (groups && atomic_fetch_sub(&pool->unfinished.value, groups) == groups)
        wake(&pool->unfinished);
    return groups;
}

// Its own share, and then what is left of the others.
static int64_t take_part(struct thread_pool *pool, int member)
{
    int shares = pool->shares;
    int64_t groups = 0;
    for (int i = 0; member < shares && i < shares && (i == 0 || pool->unfinished.value > 0); i++)
        groups += run_share(pool, &pool->members[(member + i) % shares], i == 0);
    return groups;
}

static void *serve(void *context)
{
    struct member *member = context;
    struct thread_pool *pool = member->pool;
    for (unsigned seen = 0; !pool->is_stopping;) {
        if (!changes_soon(&pool->posted, seen))
            sleep_until_change(&pool->posted, seen);
        seen = pool->posted.value;
        atomic_store_explicit(&member->is_working, true, memory_order_relaxed);
        take_part(pool, (int)(member - pool->members));
        atomic_store_explicit(&member->is_working, false, memory_order_relaxed);
    }
    return NULL;
}

struct thread_pool *thread_pool_start(int size)
{
    struct thread_pool *pool = aligned_alloc(CACHE_LINE, sizeof *pool);
    if (!pool)
        out_of_memory();
    *pool = (struct thread_pool){.size = 1, .leader_core = -1};
    sched_getaffinity(0, sizeof pool->cores, &pool->cores);
    for (; pool->size < min64(size, MAX_POOL_THREADS); pool->size++) {
        struct member *member = &pool->members[pool->size];
        member->pool = pool;
        if (pthread_create(&member->thread, NULL, serve, member) != 0)
            break;
    }
    return pool;
}

void thread_pool_stop(struct thread_pool *pool)
{
    if (!pool)
        return;
    pool->is_stopping = true;
    pool->posted.value++;
    syscall(SYS_futex, &pool->posted.value, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
    for (int i = 1; i < pool->size; i++)
        pthread_join(pool->members[i].thread, NULL);
    free(pool);
}

// Linux tends to wake a thread on its waker's core, where it would wait out the launch.
static void keep_off_leaders_core(struct thread_pool *pool)
{
    int core = sched_getcpu();
    if (core == pool->leader_core || core < 0)
        return;
    pool->leader_core = core;
    cpu_set_t others = pool->cores;
    CPU_CLR((size_t)core, &others);
    for (int i = 1; i < pool->size; i++)
        pthread_setaffinity_np(pool->members[i].thread, sizeof others, &others);
}

static int64_t time_used(const struct member *member)
{
    clockid_t clock;
    struct timespec used;
    if (pthread_getcpuclockid(member->thread, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return -1;
    return used.tv_sec * 1000000000 + used.tv_nsec;
}

// A member that has lost its core to another process would hold up the launch for a whole time
// slice. The leader is about to sleep, so one such may have its core until the next launch.
static void lend_leaders_core(struct thread_pool *pool)
{
    int core = sched_getcpu();
    for (int i = 1; i < pool->size && core >= 0; i++) {
        const struct member *member = &pool->members[i];
        int64_t before = member->is_working ? time_used(member) : -1;
        if (before < 0 || time_used(member) != before)
            continue;
        cpu_set_t own;
        CPU_ZERO(&own);
        CPU_SET((size_t)core, &own);
        pthread_setaffinity_np(member->thread, sizeof own, &own);
        pool->leader_core = -1;
        return;
    }
}

static void post(struct thread_pool *pool, int shares, int64_t first, int64_t count,
                 double group_ns)
{
    keep_off_leaders_core(pool);
    atomic_store_explicit(&pool->shares, shares, memory_order_relaxed);
    atomic_store_explicit(&pool->grain, group_ns > 1 ? 1 + (unsigned)(MIN_PIECE_NS / group_ns) : 1,
                          memory_order_relaxed);
    atomic_store_explicit(&pool->unfinished.value, (unsigned)count, memory_order_relaxed);
    for (int i = 0; i < shares; i++) {
        struct range share = {(uint32_t)(first + count * i / shares),
                              (uint32_t)(first + count * (i + 1) / shares)};
        atomic_store_explicit(&pool->members[i].untaken, share, memory_order_release);
    }
    pool->posted.value++;
    wake(&pool->posted);
}

void thread_pool_run(struct thread_pool *pool, thread_pool_work *work, void *context, int64_t first,
                     int64_t count, double *group_ns)
{
    int64_t total_ns = *group_ns > 0 ? (int64_t)(*group_ns * (double)count) : INT64_MAX;
    int shares = (int)min64(min64(pool->size, count), total_ns / MIN_SHARE_NS);
    if (shares > 1) {
        pool->work = work;
        pool->context = context;
        post(pool, shares, first, count, *group_ns);
    }
    int64_t began = monotonic_ns();
    if (shares > 1)
        count = take_part(pool, 0);
    else
        work(context, first, count);
    if (count > 0)
        *group_ns = (double)(monotonic_ns() - began) / (double)count;
    for (unsigned left; (left = pool->unfinished.value) > 0;) {
        if (changes_soon(&pool->unfinished, left))
            continue;
        lend_leaders_core(pool);
        sleep_until_change(&pool->unfinished, left);
    }
}
