// Mappings that the kernel may back with huge pages.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20 };

// Rounds up to this machine's pages.
int64_t whole_pages(int64_t bytes);

// As mmap of a file's start, or with an `fd` of -1, of fresh pages; but where the size allows, at a
// multiple of a huge page. NULL for a failure. Undo it with munmap.
void *pages_map(size_t size, int protection, int flags, int fd);
// Asks for huge pages under a shared mapping of a memfd, which as a rule gets none.
void pages_make_huge(char *pages, size_t size);
// So that the first to read them meets no faults.
void pages_populate(void *pages, size_t size);
