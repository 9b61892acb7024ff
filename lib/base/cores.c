#include "base/cores.h"

#include "base/cgroup.h"
#include "base/util.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

int core_count(void)
{
    static _Atomic int64_t quota;
    if (!quota)
        quota = cgroup_cores("");
    cpu_set_t cores;
    int allowed = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return (int)min64(allowed, quota);
}

// As Linux's scheduler rates it; 0 where it does not say.
static int64_t capacity_of(const char *root, size_t core)
{
    char path[PATH_MAX], text[16] = "";
    snprintf(path, sizeof path, "%s/sys/devices/system/cpu/cpu%zu/cpu_capacity", root, core);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    int64_t capacity = fgets(text, sizeof text, file) ? strtoll(text, NULL, 10) : 0;
    fclose(file);
    return capacity;
}

int little_units(const char *root, int count)
{
    // Cores that differ only in their clocks are even enough, and finer grids cost time.
    const double least_gain = 1.25, most_gain = 4;
    cpu_set_t cores;
    if (count < 2 || sched_getaffinity(0, sizeof cores, &cores) != 0)
        return 0;
    int64_t total = 0, least = INT64_MAX;
    for (size_t core = 0; core < CPU_SETSIZE && least > 0; core++) {
        if (!CPU_ISSET(core, &cores))
            continue;
        int64_t capacity = capacity_of(root, core);
        total += capacity;
        least = min64(least, capacity);
    }
    double gain = least > 0 ? (double)total / CPU_COUNT(&cores) / (double)least : 1;
    return gain < least_gain ? 0 : (int)lround(count * fmin(gain, most_gain));
}
