#include "daemon/executor/losses.h"

#include "daemon/memory.h"

#include <string.h>

enum { MAX_LOSSES = 1024 };

static size_t end_of(struct extent extent)
{
    return extent.offset + extent.size;
}

static struct extent from_to(size_t start, size_t end)
{
    return (struct extent){start, end - start};
}

// Those that overlap an extent.
struct span {
    int first, end;
};

static struct span span_of(const struct losses *losses, struct extent extent)
{
    struct span span = {0};
    while (span.first < losses->count && end_of(losses->extents[span.first]) <= extent.offset)
        span.first++;
    span.end = span.first;
    while (extent.size && span.end < losses->count &&
           losses->extents[span.end].offset < end_of(extent))
        span.end++;
    return span;
}

static void splice(struct losses *losses, struct span span, const struct extent *others, int count)
{
    int total = losses->count - (span.end - span.first) + count;
    if (total > losses->count &&
        !(losses->extents = reallocarray(losses->extents, (size_t)total, sizeof *others)))
        out_of_memory();
    memmove(losses->extents + span.first + count, losses->extents + span.end,
            (size_t)(losses->count - span.end) * sizeof *others);
    memcpy(losses->extents + span.first, others, (size_t)count * sizeof *others);
    losses->count = total;
}

void losses_add(struct losses *losses, struct extent extent)
{
    struct span span = span_of(losses, extent);
    if (span.first == span.end && losses->count == MAX_LOSSES)
        span = (struct span){0, MAX_LOSSES};
    for (int i = span.first; i < span.end; i++) {
        struct extent other = losses->extents[i];
        extent = from_to(other.offset < extent.offset ? other.offset : extent.offset,
                         end_of(end_of(other) > end_of(extent) ? other : extent));
    }
    if (extent.size)
        splice(losses, span, &extent, 1);
}

void losses_remove(struct losses *losses, struct extent extent)
{
    struct span span = span_of(losses, extent);
    if (span.first == span.end)
        return;
    struct extent first = losses->extents[span.first], last = losses->extents[span.end - 1],
                  rest[2];
    int count = 0;
    if (first.offset < extent.offset)
        rest[count++] = from_to(first.offset, extent.offset);
    if (end_of(last) > end_of(extent))
        rest[count++] = from_to(end_of(extent), end_of(last));
    if (count <= span.end - span.first || losses->count < MAX_LOSSES)
        splice(losses, span, rest, count);
}

bool losses_touch(const struct losses *losses, struct extent extent)
{
    struct span span = span_of(losses, extent);
    return span.first < span.end;
}

void losses_free(struct losses *losses)
{
    free(losses->extents);
}
