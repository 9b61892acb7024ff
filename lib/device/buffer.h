// Memory on the device. All of these are safe from any thread, and wait for their work.
#pragma once

#include "base/dtype.h"
#include "device/device.h"

// Zeroed, and really allocated: a run will not find the memory missing.
struct buffer *buffer_create(struct device *device, size_t size, struct error *error);
struct buffer *buffer_from_bytes(struct device *device, const void *bytes, size_t size,
                                 struct error *error);
// Accepts NULL.
void buffer_release(struct buffer *buffer);
bool buffer_zero(struct buffer *buffer, struct error *error);
// The first `size` bytes.
bool buffer_copy(struct buffer *to, const struct buffer *from, size_t size, struct error *error);
bool buffer_write(struct buffer *buffer, size_t offset, const void *bytes, size_t size,
                  struct error *error);
bool buffer_read(struct buffer *buffer, size_t offset, void *bytes, size_t size,
                 struct error *error);
