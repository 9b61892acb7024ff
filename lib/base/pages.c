#include "base/pages.h"

#include "base/util.h"

#include <sys/mman.h>
#include <unistd.h>

// From Linux 5.14 and 6.1. Earlier kernels refuse them, which does no harm.
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

int64_t whole_pages(int64_t bytes)
{
    return round_up(bytes, sysconf(_SC_PAGESIZE));
}

void *pages_map(size_t size, int protection, int flags, int fd)
{
    size = (size_t)whole_pages((int64_t)size);
    size_t slack = size >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0;
    char *room = mmap(NULL, size + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t lead = slack ? -(uintptr_t)room % slack : 0;
    flags |= MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0);
    if (mmap(room + lead, size, protection, flags, fd, 0) == MAP_FAILED) {
        munmap(room, size + slack);
        return NULL;
    }
    if (lead > 0)
        munmap(room, lead);
    if (slack > 0)
        munmap(room + lead + size, slack - lead);
    return room + lead;
}

// The kernel passes over a range that has no page at all.
void pages_make_huge(char *pages, size_t size)
{
    size -= size % HUGE_PAGE_BYTES;
    for (size_t offset = 0; offset < size; offset += HUGE_PAGE_BYTES)
        (void)((volatile const char *)pages)[offset];
    madvise(pages, size, MADV_COLLAPSE);
}

void pages_populate(void *pages, size_t size)
{
    madvise(pages, size, MADV_POPULATE_READ);
}
