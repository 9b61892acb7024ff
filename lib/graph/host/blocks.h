// Memory for the host's arrays. Safe from any thread.
//
// Fresh pages take longer to fault in and to clear than the work that fills them. So large blocks
// are on huge pages, and those that are let go serve the next tensor.
#pragma once

#include <stddef.h>

// Uninitialised, and aligned for any type. It never fails.
void *block_new(size_t size);
// Accepts NULL.
void block_free(void *bytes, size_t size);
// Returns to the system those that wait to be used again.
void blocks_trim(void);
