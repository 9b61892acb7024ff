// The main function of every C test, and the fixture round each of its tests.
#include "tests/tools/support/support.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 120, MAX_DESCRIPTORS = 4096, MAX_OPEN_FOLDERS = 16 };

static char root[] = "/tmp/opfuse-test-XXXXXX";
static struct arena arena;
static const char *directory;
static bool open_before[MAX_DESCRIPTORS];

struct arena *test_arena(void)
{
    return &arena;
}

const char *test_directory(void)
{
    if (!directory) {
        directory = mkdtemp(arena_printf(&arena, "%s/XXXXXX", root));
        ck_assert_ptr_nonnull(directory);
    }
    return directory;
}

const char *test_build_path(const char *name)
{
    const char *build = getenv("OPFUSE_BUILD");
    return arena_printf(&arena, "%s/%s", build ? build : "build", name);
}

static void find_descriptors(bool is_open[MAX_DESCRIPTORS])
{
    memset(is_open, 0, MAX_DESCRIPTORS * sizeof *is_open);
    DIR *folder = opendir("/proc/self/fd");
    ck_assert_ptr_nonnull(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        long fd = strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != dirfd(folder) && fd < MAX_DESCRIPTORS)
            is_open[fd] = true;
    }
    closedir(folder);
}

static void reject_leak(int fd)
{
    char path[PATH_MAX] = "";
    if (readlink(arena_printf(&arena, "/proc/self/fd/%d", fd), path, sizeof path - 1) < 0)
        return;
    // A GPU's driver keeps its device nodes for the life of the process.
    bool is_device = strstr(path, "/dev/nvidia") || strstr(path, "/dev/dri/");
    // One of PoCL's threads may still be removing a released program's files.
    bool is_drivers = is_device || strstr(path, "/_UNCACHED_");
    ck_assert_msg(is_drivers, "the test leaked descriptor %d (%s)", fd, path);
}

static void before_test(void)
{
    find_descriptors(open_before);
}

static void after_test(void)
{
    bool open_after[MAX_DESCRIPTORS];
    find_descriptors(open_after);
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
        if (open_after[fd] && !open_before[fd])
            reject_leak(fd);
    arena_free(&arena);
    directory = NULL;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
TCase *__real_tcase_create(const char *name);
TCase *__wrap_tcase_create(const char *name);
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
__attribute__((visibility("default"))) const char *__lsan_default_options(void);

// Check cannot list a suite's cases, so the linker sends their creation here.
TCase *__wrap_tcase_create(const char *name)
{
    TCase *tcase = __real_tcase_create(name);
    tcase_add_checked_fixture(tcase, before_test, after_test);
    tcase_set_timeout(tcase, TIMEOUT_SECONDS);
    return tcase;
}

const char *__lsan_default_suppressions(void)
{
    return "leak:libpocl\nleak:libLLVM\nleak:libclang\nleak:libhwloc\n";
}

// Older sanitizers guess where a loaded library's thread-local data lies, and crash on a wrong
// guess (google/sanitizers issue 1322). That data is on the heap, so it is scanned all the same.
const char *__lsan_default_options(void)
{
    return "print_suppressions=0:intercept_tls_get_addr=0";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(void)
{
    if (!mkdtemp(root)) {
        perror(root);
        return EXIT_FAILURE;
    }
    // Keeps drivers' and opfuse's default caches out of the user's home.
    setenv("XDG_CACHE_HOME", root, 1);
    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    nftw(root, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
