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

// Each piece is a call of the driver, which costs about 2 us.
enum { MIN_SHARE_NS = 6000, MIN_PIECE_NS = 25000, MAX_PIECES = 6 };
// Then a thread sleeps. It never yields: on a busy machine that gives away a whole time slice.
enum { AWAKE_NS = 100000 };
enum { CACHE_LINE = 64 };

// A number that threads wait on.
struct signal {
    _Alignas(CACHE_LINE) atomic_uint value;
    atomic_int sleepers;
};

// A launch has a share for each member, and a share a byte of pieces.
#define FIRST_PIECES UINT64_C(0x0101010101010101)
#define ONE_HAS_FINISHED (UINT64_C(1) << 63)

struct member {
    struct thread_pool *pool;
    pthread_t thread;
};

struct thread_pool {
    struct signal posted, unfinished; // counts of launches, and of this launch's pieces
    _Alignas(CACHE_LINE) _Atomic uint64_t untaken;

    // The launch. It stays as it is while any piece is untaken or unfinished.
    _Alignas(CACHE_LINE) thread_pool_work *work;
    void *context;
    int64_t first, count, lead; // the last: groups in each share's first piece
    int shares, pieces;
    atomic_int status;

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

static void await_change(struct signal *signal, unsigned old)
{
    int64_t began = monotonic_ns();
    while (signal->value == old) {
        if (monotonic_ns() - began < AWAKE_NS) {
            relax();
        } else {
            signal->sleepers++;
            syscall(SYS_futex, &signal->value, FUTEX_WAIT_PRIVATE, old, NULL, NULL, 0);
            signal->sleepers--;
        }
    }
}

static void wake(struct signal *signal)
{
    if (signal->sleepers > 0)
        syscall(SYS_futex, &signal->value, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

// A member takes its own pieces from the large end, then others' from the small. -1 for none.
static int next_piece(uint64_t untaken, int member)
{
    untaken &= untaken & ONE_HAS_FINISHED ? ~ONE_HAS_FINISHED : FIRST_PIECES;
    uint64_t own = untaken & UINT64_C(0xff) << 8 * member;
    if (own)
        return __builtin_ctzll(own);
    // The first piece of one that has not woken is the most urgent.
    if (untaken & FIRST_PIECES)
        return __builtin_ctzll(untaken & FIRST_PIECES);
    return untaken ? 63 - __builtin_clzll(untaken) : -1;
}

static int take_piece(struct thread_pool *pool, int member)
{
    uint64_t untaken = pool->untaken;
    int piece;
    while (
        (piece = next_piece(untaken, member)) >= 0 &&
        !atomic_compare_exchange_weak(&pool->untaken, &untaken, untaken & ~(UINT64_C(1) << piece)))
        continue;
    return piece;
}

// After a share's first piece, each is half of what remains, and the last all of it.
static int64_t piece_start(const struct thread_pool *pool, int piece)
{
    int share = piece / 8, place = piece % 8;
    int64_t start = pool->first + pool->count * share / pool->shares;
    int64_t end = pool->first + pool->count * (share + 1) / pool->shares;
    if (place == 0)
        return start;
    return place < pool->pieces ? end - ((end - start - pool->lead) >> (place - 1)) : end;
}

// Returns how many groups it ran.
static int64_t run_pieces(struct thread_pool *pool, int member)
{
    int64_t groups = 0;
    for (int piece; (piece = take_piece(pool, member)) >= 0;) {
        int64_t first = piece_start(pool, piece), count = piece_start(pool, piece + 1) - first;
        int status = pool->work(pool->context, member, first, count);
        if (status)
            pool->status = status;
        groups += count;
        pool->untaken |= ONE_HAS_FINISHED;
        if (--pool->unfinished.value == 0)
            wake(&pool->unfinished);
    }
    return groups;
}

static void *serve(void *context)
{
    struct member *member = context;
    struct thread_pool *pool = member->pool;
    for (unsigned seen = 0; !pool->is_stopping;) {
        await_change(&pool->posted, seen);
        seen = pool->posted.value;
        if (!pool->is_stopping)
            run_pieces(pool, (int)(member - pool->members));
    }
    return NULL;
}

struct thread_pool *thread_pool_start(int size)
{
    struct thread_pool *pool = aligned_alloc(CACHE_LINE, sizeof *pool);
    if (!pool)
        out_of_memory();
    *pool = (struct thread_pool){.size = 1, .leader_core = -1};
    if (sched_getaffinity(0, sizeof pool->cores, &pool->cores) == 0)
        size = (int)min64(size, CPU_COUNT(&pool->cores));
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
    wake(&pool->posted);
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

static void divide(struct thread_pool *pool, double group_ns)
{
    int64_t total_ns = group_ns > 0 ? (int64_t)(group_ns * (double)pool->count) : INT64_MAX;
    pool->shares = (int)max64(1, min64(min64(pool->size, pool->count), total_ns / MIN_SHARE_NS));
    int64_t groups = pool->count / pool->shares;
    int64_t most = min64(groups, total_ns / pool->shares / MIN_PIECE_NS);
    pool->lead = most > 1 ? groups / 2 + 1 : groups;
    pool->pieces = 2;
    while (pool->pieces < MAX_PIECES && most >> pool->pieces > 0)
        pool->pieces++;
}

static void post(struct thread_pool *pool)
{
    uint64_t pieces = 0;
    for (int share = 0; share < pool->shares; share++)
        for (int piece = 8 * share; piece < 8 * share + pool->pieces; piece++)
            if (piece_start(pool, piece) < piece_start(pool, piece + 1))
                pieces |= UINT64_C(1) << piece;
    keep_off_leaders_core(pool);
    pool->status = 0;
    pool->unfinished.value = (unsigned)__builtin_popcountll(pieces);
    pool->untaken = pieces;
    pool->posted.value++;
    wake(&pool->posted);
}

int thread_pool_run(struct thread_pool *pool, thread_pool_work *work, void *context, int64_t first,
                    int64_t count, double *group_ns)
{
    pool->work = work;
    pool->context = context;
    pool->first = first;
    pool->count = count;
    divide(pool, *group_ns);
    if (pool->shares > 1)
        post(pool);
    int64_t began = monotonic_ns();
    if (pool->shares > 1)
        count = run_pieces(pool, 0);
    else
        pool->status = work(context, 0, first, count);
    if (count > 0)
        *group_ns = (double)(monotonic_ns() - began) / (double)count;
    for (unsigned left; (left = pool->unfinished.value) > 0;)
        if (run_pieces(pool, 0) == 0)
            await_change(&pool->unfinished, left);
    return pool->status;
}
