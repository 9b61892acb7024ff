#include "base/host_memory.h"

#include "base/cgroup.h"
#include "base/util.h"

#include <sys/resource.h>
#include <unistd.h>

int64_t host_memory(void)
{
    return min64((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), cgroup_memory(""));
}

int64_t process_memory(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_DATA, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY
               ? (int64_t)limit.rlim_cur
               : INT64_MAX;
}

void process_limit_memory(int64_t bytes)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = (rlim_t)bytes < limit.rlim_max ? (rlim_t)bytes : limit.rlim_max;
    setrlimit(RLIMIT_DATA, &limit);
}
