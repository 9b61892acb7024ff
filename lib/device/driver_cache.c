#include "device/driver_cache.h"

#include "base/folder.h"
#include "base/util.h"
#include "base/warning.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The drivers are given twice this.
enum { LIMIT_BYTES = 256 << 20 };
enum { LOOK_US = 2000, QUIET_LOOKS = 2, MOST_LOOKS = 5000 };

static char root[PATH_MAX];

static void point_at(const char *variable, const char *name)
{
    char path[PATH_MAX];
    if (path_join(path, root, name))
        setenv(variable, path, true);
}

void driver_cache_place(const char *folder)
{
    snprintf(root, sizeof root, "%s", folder);
    point_at("CUDA_CACHE_PATH", CUDA_CACHE);
    point_at("MESA_SHADER_CACHE_DIR", MESA_CACHE);
    setenv("CUDA_CACHE_MAXSIZE", "536870912", false);
    setenv("MESA_SHADER_CACHE_MAX_SIZE", "512M", false);
}

static bool folder_of(const struct driver *driver, char path[PATH_MAX])
{
    return driver->cache && *root && path_join(path, root, driver->cache);
}

static int64_t bytes_seen;

static int add_file(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)path, (void)place;
    bytes_seen += type == FTW_F ? info->st_size : 0;
    return 0;
}

void driver_cache_trim(const struct driver *driver)
{
    char path[PATH_MAX];
    bytes_seen = 0;
    if (!folder_of(driver, path) || nftw(path, add_file, 8, FTW_PHYS) != 0 ||
        bytes_seen <= LIMIT_BYTES)
        return;
    warning("emptying the driver's cache, %s, which has passed %d MiB", path, LIMIT_BYTES >> 20);
    folder_remove(path);
}

static bool marks_of(const struct driver *driver, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    return folder_of(driver, folder) && path_join(path, folder, "finished");
}

bool driver_cache_has(const struct driver *driver, const struct digest *binary)
{
    char marks[PATH_MAX], mark[PATH_MAX];
    return !marks_of(driver, marks) ||
           (path_join(mark, marks, binary->hex) && access(mark, F_OK) == 0);
}

static bool is_at_work(const char *stat_path)
{
    char text[128];
    FILE *file = fopen(stat_path, "re");
    if (!file)
        return false;
    const char *name_end = fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    fclose(file);
    return name_end && name_end[1] && (name_end[2] == 'R' || name_end[2] == 'D');
}

static bool others_are_at_work(void)
{
    glob_t threads;
    int count = 0;
    if (glob("/proc/self/task/*/stat", GLOB_NOSORT, NULL, &threads) == 0)
        for (size_t i = 0; i < threads.gl_pathc; i++)
            count += is_at_work(threads.gl_pathv[i]);
    globfree(&threads);
    return count > 1;
}

// Mesa writes from threads of the lowest priority, and drops what they have left at an exit. No
// call waits for them.
void driver_cache_settle(const struct driver *driver)
{
    for (int looks = 0, quiet = 0; driver->is_mesa && quiet < QUIET_LOOKS && looks < MOST_LOOKS;
         looks++) {
        usleep(LOOK_US);
        quiet = others_are_at_work() ? 0 : quiet + 1;
    }
}

void driver_cache_mark(const struct driver *driver, const struct digest *binary)
{
    char marks[PATH_MAX], mark[PATH_MAX];
    if (!marks_of(driver, marks) || !folder_make(marks) || !path_join(mark, marks, binary->hex))
        return;
    driver_cache_settle(driver);
    int fd = open(mark, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd >= 0)
        close(fd);
}
