#include "weights/segment.h"

#include "base/pages.h"
#include "base/util.h"
#include "proto/memfd.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int64_t segment_room_for(int64_t bytes)
{
    return whole_pages(max64(bytes, 1));
}

// It is never sealed against writing, which would keep a weight from being freed before the others.
bool segment_open(struct segment *segment, int64_t size, struct error *error)
{
    *segment = (struct segment){.size = segment_room_for(size)};
    segment->fd = memfd_new("opfuse-weights", (size_t)segment->size, error);
    if (segment->fd < 0)
        return false;
    segment->bytes =
        pages_map((size_t)segment->size, PROT_READ | PROT_WRITE, MAP_SHARED, segment->fd);
    if (segment->bytes)
        return true;
    close(segment->fd);
    return fail(error, ERROR_LIMIT_EXCEEDED, "no memory for the weights");
}

// A run streams through its weights, and on small pages would miss the TLB at every 4 KiB. Each
// huge page is asked for by whoever takes its first byte.
int64_t segment_take(struct segment *segment, int64_t bytes)
{
    int64_t room = segment_room_for(bytes), offset = atomic_fetch_add(&segment->used, room);
    int64_t start = round_up(offset, HUGE_PAGE_BYTES);
    int64_t end = min64(round_up(offset + room, HUGE_PAGE_BYTES), segment->size);
    if (start < end)
        pages_make_huge(segment->bytes + start, (size_t)(end - start));
    return offset;
}

void segment_give_back(const struct segment *segment, int64_t offset, int64_t bytes)
{
    fallocate(segment->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
              segment_room_for(bytes));
}

void segment_finish(struct segment *segment)
{
    munmap(segment->bytes, (size_t)segment->size);
    if (segment->used < segment->size)
        segment_give_back(segment, segment->used, segment->size - segment->used);
}
