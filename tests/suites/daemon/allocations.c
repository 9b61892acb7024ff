// Preloaded, this counts the allocations that a process makes outside its OpenCL driver. It adds a
// byte for each to the file that OPFUSE_ALLOCATIONS names.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

// NOLINTBEGIN(bugprone-reserved-identifier,cert-*): glibc's own names for what is replaced here
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *bytes, size_t size);
// NOLINTEND(bugprone-reserved-identifier,cert-*)

static void note(const void *caller)
{
    Dl_info where;
    const char *path = getenv("OPFUSE_ALLOCATIONS");
    int fd = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    if (dladdr(caller, &where) &&
        (strcmp(where.dli_fname, program_invocation_name) == 0 ||
         strstr(where.dli_fname, "libmsgpack")) &&
        write(fd, "+", 1) != 1)
        abort();
    close(fd);
}

EXPORTED void *malloc(size_t size)
{
    note(__builtin_return_address(0));
    return __libc_malloc(size);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    note(__builtin_return_address(0));
    return __libc_calloc(nmemb, size);
}

EXPORTED void *realloc(void *ptr, size_t size)
{
    note(__builtin_return_address(0));
    return __libc_realloc(ptr, size);
}
