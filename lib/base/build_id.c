#include "base/build_id.h"

#include "base/util.h"

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

static bool digest_of_build_note(const struct dl_phdr_info *library, struct digest *digest)
{
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_NOTE)
            continue;
        const char *at = (const char *)(library->dlpi_addr + segment->p_vaddr);
        for (const char *end = at + segment->p_memsz; at + sizeof(ElfW(Nhdr)) <= end;) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
            const char *value = at + sizeof *note + round_up(note->n_namesz, 4);
            if (note->n_type == NT_GNU_BUILD_ID) {
                *digest = digest_of(value, note->n_descsz);
                return true;
            }
            at = value + round_up(note->n_descsz, 4);
        }
    }
    return false;
}

static void digest_of_file(const char *path, struct digest *digest)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return;
    *digest = digest_of(bytes, size);
    munmap(bytes, size);
}

struct library_search {
    uintptr_t address;
    struct digest build;
};

static int visit_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct library_search *search = context;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD ||
            search->address - (library->dlpi_addr + segment->p_vaddr) >= segment->p_memsz)
            continue;
        if (!digest_of_build_note(library, &search->build))
            digest_of_file(*library->dlpi_name ? library->dlpi_name : "/proc/self/exe",
                           &search->build);
        return 1;
    }
    return 0;
}

struct digest build_id_at(uintptr_t address)
{
    struct library_search search = {.address = address};
    dl_iterate_phdr(visit_library, &search);
    return search.build;
}

struct digest own_build_id(void)
{
    return build_id_at((uintptr_t)own_build_id);
}
