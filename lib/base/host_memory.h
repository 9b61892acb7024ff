// How much of the host's memory there is to use.
#pragma once

#include <stdint.h>

// The machine's, or the lowest limit of this process's cgroup and those above it.
int64_t host_memory(void);
// This process's limit on data, or INT64_MAX. A compile helper's is [compile] memory_bytes.
int64_t process_memory(void);
// Sets that limit, in a way that lets this process and its children raise it again.
void process_limit_memory(int64_t bytes);
