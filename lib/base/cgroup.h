// The lowest limits of this process's cgroup and those above it, or INT64_MAX, from the /proc and
// /sys beneath `root`.
#pragma once

#include <stdint.h>

int64_t cgroup_memory(const char *root);
// The quota of processor time, in whole cores, rounded up.
int64_t cgroup_cores(const char *root);
