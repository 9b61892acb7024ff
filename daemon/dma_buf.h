// A client's dma-buf: memory that a camera, a decoder or a GPU has exported.
#pragma once

#include "base/error.h"

#include <stddef.h>

// Asks no file system, which might not answer. Needs Linux 5.3.
bool is_dma_buf(int fd);
// It never changes.
bool dma_buf_size(int fd, size_t *size, struct error *error);

// The two below are for a thread of the pool, and bracket the reading of a buffer.

// Waits a few milliseconds at most for the fences of its writers, and then makes what they wrote
// visible to the CPU. Returns 0, EAGAIN while they are still at work, or another errno value.
int dma_buf_begin_reading(int fd);
void dma_buf_end_reading(int fd);
