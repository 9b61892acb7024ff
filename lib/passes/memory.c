// Largest first, each into the tightest gap among the blocks that are live with it. Where that
// wastes memory, a few other orders are tried. It takes time for each pair of blocks that are live
// together, so with very many of those, blocks are placed as they come instead.
#include "passes/memory.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ATTEMPTS = 32, MOST_PLACEMENTS = 8192, MOST_LIVE_BLOCKS = 64 };

struct placer {
    struct block *const *blocks;
    int count, leaves;
    int *latest; // a binary tree over the blocks: the last launch of any placed one below a node
    struct block **neighbours;
    int neighbour_count;
};

// A block's turn: higher priorities go first.
struct turn {
    double priority;
    int number;
};

static int by_priority(const void *a, const void *b)
{
    const struct turn *x = a, *y = b;
    if (x->priority != y->priority)
        return x->priority > y->priority ? -1 : 1;
    return x->number - y->number;
}

static int by_offset(const void *a, const void *b)
{
    int64_t x = (*(struct block *const *)a)->offset, y = (*(struct block *const *)b)->offset;
    return (x > y) - (x < y);
}

static void find_neighbours(struct placer *placer, const struct block *block, int tree_node,
                            int start, int size)
{
    if (placer->latest[tree_node] < block->first || placer->blocks[start]->first > block->last)
        return;
    if (size == 1) {
        placer->neighbours[placer->neighbour_count++] = placer->blocks[start];
        return;
    }
    find_neighbours(placer, block, 2 * tree_node, start, size / 2);
    find_neighbours(placer, block, 2 * tree_node + 1, start + size / 2, size / 2);
}

static int64_t tightest_gap(struct placer *placer, const struct block *block)
{
    placer->neighbour_count = 0;
    find_neighbours(placer, block, 1, 0, placer->leaves);
    qsort(placer->neighbours, (size_t)placer->neighbour_count, sizeof(struct block *), by_offset);
    int64_t end = 0, best = -1, best_gap = INT64_MAX;
    for (int i = 0; i < placer->neighbour_count; i++) {
        const struct block *other = placer->neighbours[i];
        int64_t gap = other->offset - end;
        if (gap >= block->bytes && gap < best_gap) {
            best = end;
            best_gap = gap;
        }
        end = max64(end, other->offset + other->bytes);
    }
    return best < 0 ? end : best;
}

static void place(struct placer *placer, int number)
{
    struct block *block = placer->blocks[number];
    block->offset = tightest_gap(placer, block);
    for (int node = placer->leaves + number; node && placer->latest[node] < block->last; node /= 2)
        placer->latest[node] = block->last;
}

// The most that is live in one launch, in bytes or else in blocks.
static int64_t most_live(struct arena *scratch, const struct placer *placer, int launch_count,
                         bool in_bytes)
{
    int64_t *changes = arena_new(scratch, int64_t, (size_t)launch_count + 1);
    for (int i = 0; i < placer->count; i++) {
        const struct block *block = placer->blocks[i];
        changes[block->first] += in_bytes ? block->bytes : 1;
        changes[block->last + 1] -= in_bytes ? block->bytes : 1;
    }
    int64_t live = 0, most = 0;
    for (int launch = 0; launch < launch_count; launch++) {
        live += changes[launch];
        most = max64(most, live);
    }
    return most;
}

struct gap {
    int64_t start, end;
};

// In order, and apart. The last has no end.
typedef LIST(struct gap) gap_list;

static void remove_gap(gap_list *gaps, int at)
{
    memmove(&gaps->items[at], &gaps->items[at + 1],
            (size_t)(--gaps->count - at) * sizeof(struct gap));
}

static void take_first_gap(gap_list *gaps, struct block *block)
{
    int at = 0;
    while (gaps->items[at].end - gaps->items[at].start < block->bytes)
        at++;
    block->offset = gaps->items[at].start;
    gaps->items[at].start += block->bytes;
    if (gaps->items[at].start == gaps->items[at].end)
        remove_gap(gaps, at);
}

static void leave_gap(struct arena *scratch, gap_list *gaps, const struct block *block)
{
    list_push(scratch, gaps, (struct gap){0, 0});
    int at = gaps->count - 1;
    for (; at > 0 && gaps->items[at - 1].start > block->offset; at--)
        gaps->items[at] = gaps->items[at - 1];
    gaps->items[at] = (struct gap){block->offset, block->offset + block->bytes};
    for (int next = at + 1; next >= at && next > 0; next--) {
        if (gaps->items[next - 1].end == gaps->items[next].start) {
            gaps->items[next - 1].end = gaps->items[next].end;
            remove_gap(gaps, next);
        }
    }
}

static int64_t place_as_they_come(struct arena *scratch, const struct placer *placer,
                                  struct turn *ends)
{
    for (int i = 0; i < placer->count; i++)
        ends[i] = (struct turn){-placer->blocks[i]->last, i};
    qsort(ends, (size_t)placer->count, sizeof *ends, by_priority);
    gap_list gaps = {0};
    list_push(scratch, &gaps, (struct gap){0, INT64_MAX});
    int64_t end = 0;
    for (int i = 0; i < placer->count; i++) {
        struct block *block = placer->blocks[i];
        for (; placer->blocks[ends->number]->last < block->first; ends++)
            leave_gap(scratch, &gaps, placer->blocks[ends->number]);
        take_first_gap(&gaps, block);
        end = max64(end, block->offset + block->bytes);
    }
    return end;
}

// The first attempt goes by size alone. Later ones blur the sizes, each in its own fixed way.
static double priority_of(const struct block *block, int number, int attempt)
{
    uint32_t mixed = ((uint32_t)number * 2654435761U ^ (uint32_t)attempt * 40503U) * 2246822519U;
    double blur = attempt ? (double)(mixed >> 8) / (1 << 24) : 0;
    return (double)block->bytes * (1 + 7 * blur * blur);
}

// Returns the size of the arena.
static int64_t place_all(struct placer *placer, struct turn *turns, int attempt)
{
    for (int node = 0; node < 2 * placer->leaves; node++)
        placer->latest[node] = -1;
    for (int i = 0; i < placer->count; i++)
        turns[i] = (struct turn){priority_of(placer->blocks[i], i, attempt), i};
    qsort(turns, (size_t)placer->count, sizeof *turns, by_priority);
    int64_t end = 0;
    for (int i = 0; i < placer->count; i++) {
        const struct block *block = placer->blocks[turns[i].number];
        place(placer, turns[i].number);
        end = max64(end, block->offset + block->bytes);
    }
    return end;
}

static int64_t place_in_best_order(struct placer *placer, struct turn *turns, int64_t least)
{
    int attempts = (int)max64(min64(MOST_ATTEMPTS, MOST_PLACEMENTS / (placer->count + 1)), 1);
    int64_t smallest = INT64_MAX;
    int best = 0, attempt = 0;
    for (; attempt < attempts && smallest > least; attempt++) {
        int64_t bytes = place_all(placer, turns, attempt);
        best = bytes < smallest ? attempt : best;
        smallest = min64(smallest, bytes);
    }
    return best == attempt - 1 ? smallest : place_all(placer, turns, best);
}

struct arena_use place_blocks(struct block *const *blocks, int count, int launch_count)
{
    struct arena scratch = {0};
    struct placer placer = {.blocks = blocks, .count = count, .leaves = 1};
    while (placer.leaves < count)
        placer.leaves *= 2;
    placer.latest = arena_new(&scratch, int, 2 * (size_t)placer.leaves);
    placer.neighbours = arena_new(&scratch, struct block *, (size_t)count);
    struct turn *turns = arena_new(&scratch, struct turn, (size_t)count);

    struct arena_use use = {.live_bytes = most_live(&scratch, &placer, launch_count, true)};
    use.bytes = most_live(&scratch, &placer, launch_count, false) > MOST_LIVE_BLOCKS
                    ? place_as_they_come(&scratch, &placer, turns)
                    : place_in_best_order(&placer, turns, use.live_bytes);
    arena_free(&scratch);
    return use;
}

static bool are_live_together(const struct block *a, const struct block *b)
{
    return a->first <= b->last && b->first <= a->last;
}

// The end of the highest of some blocks that is live with `block`, or of all where that is NULL.
// One that lies under another of them cannot be it.
static struct size highest_end(struct block *const *below, int count, const struct block *block,
                               struct size end, struct block **above)
{
    int found = 0;
    for (int i = count - 1; i >= 0; i--) {
        bool counts = !block || are_live_together(below[i], block);
        for (int j = 0; counts && j < found; j++)
            counts = !are_live_together(below[i], above[j]);
        if (!counts)
            continue;
        above[found++] = below[i];
        end = size_max(size_add(below[i]->open_offset, below[i]->open_bytes), end);
    }
    return end;
}

static bool is_small_and_fixed(const struct block *block)
{
    enum { MOST_BYTES = 16 << 10 };
    return !block->open_bytes.open && block->bytes <= MOST_BYTES;
}

// Below the others they waste little, and a run need not work out their offsets.
static int small_and_fixed_first(const void *a, const void *b)
{
    int order = is_small_and_fixed(*(struct block *const *)b) -
                is_small_and_fixed(*(struct block *const *)a);
    return order ? order : by_offset(a, b);
}

struct size stack_blocks(struct block *const *blocks, int count, struct size start)
{
    struct arena scratch = {0};
    size_t bytes = (size_t)count * sizeof(struct block *);
    struct block **sorted = arena_copy(&scratch, blocks, bytes),
                 **above = arena_alloc(&scratch, bytes, 1);
    qsort(sorted, (size_t)count, sizeof(struct block *), small_and_fixed_first);
    for (int i = 0; i < count; i++)
        sorted[i]->open_offset = highest_end(sorted, i, sorted[i], start, above);
    struct size end = highest_end(sorted, count, NULL, start, above);
    arena_free(&scratch);
    return end;
}
