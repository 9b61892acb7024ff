// Shares out work among this process's cores.
#pragma once

#include <stdint.h>

// Calls `work` once for each index, in rising order, on up to `threads` threads with the caller's.
// None of them is left when it returns.
void parallel_for(int64_t count, int threads, void (*work)(void *context, int64_t index),
                  void *context);
