// libuv looks at no cgroup above the process's own, and in Debian 12 at none of version 2.
#include "base/cgroup.h"

#include "base/util.h"

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int64_t limit_function(const char *folder, bool is_unified);

// The file's first or second word, or INT64_MAX where that is no count.
static int64_t number_in(const char *folder, const char *name, bool is_second)
{
    char path[3 * PATH_MAX], text[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INT64_MAX;
    const char *word = fgets(text, sizeof text, file);
    fclose(file);
    if (word && is_second)
        word += strspn(text, "0123456789") + 1;
    return word && isdigit((unsigned char)*word) ? strtoll(word, NULL, 10) : INT64_MAX;
}

static int64_t memory_limit(const char *folder, bool is_unified)
{
    if (!is_unified)
        return number_in(folder, "memory.limit_in_bytes", false);
    return min64(number_in(folder, "memory.max", false), number_in(folder, "memory.high", false));
}

static int64_t core_limit(const char *folder, bool is_unified)
{
    int64_t quota = number_in(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", false);
    int64_t period = number_in(folder, is_unified ? "cpu.max" : "cpu.cfs_period_us", is_unified);
    if (quota == INT64_MAX || period == INT64_MAX || period == 0)
        return INT64_MAX;
    return max64(ceil_div(quota, period), 1);
}

// Up to the mount itself, which in a container is the container's cgroup.
static int64_t lowest_above(const char *root, const char *mount, char *group, limit_function *limit)
{
    int64_t lowest = INT64_MAX;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        char folder[2 * PATH_MAX];
        *end = '\0';
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, mount, group);
        lowest = min64(lowest, limit(folder, !*mount));
    }
    return lowest;
}

static bool is_among(const char *controller, char *controllers)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), controller) == 0)
            return true;
    return false;
}

// A line is "number:controllers:path", with no controllers for version 2.
static int64_t lowest_limit(const char *root, const char *controller, limit_function *limit)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    if (!groups)
        return INT64_MAX;
    int64_t lowest = INT64_MAX;
    while (fgets(line, sizeof line, groups)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group && !*controllers)
            lowest = min64(lowest, lowest_above(root, "", group, limit));
        else if (group && is_among(controller, controllers))
            lowest = min64(lowest, lowest_above(root, controller, group, limit));
    }
    fclose(groups);
    return lowest;
}

int64_t cgroup_memory(const char *root)
{
    return lowest_limit(root, "memory", memory_limit);
}

int64_t cgroup_cores(const char *root)
{
    return lowest_limit(root, "cpu", core_limit);
}
