// Packed weights on the device, each held once however many graphs read it. Safe from any thread.
#pragma once

#include "device/buffer.h"

// The pages of a file that hold a weight. No two files of a process have one `segment`, and no part
// of one ever holds two weights.
struct weight_place {
    int64_t segment;
    int fd;
    int64_t offset, bytes;
};

// The descriptor stays the caller's.
struct weight *weight_load(struct device *device, const struct weight_place *place,
                           struct error *error);
// Accepts NULL.
void weight_release(struct weight *weight);

struct image_layout {
    int64_t offset;
    enum dtype dtype; // float32, float16 or int32, four to a pixel
    int width, height;
};

// These last as long as the weight, and are made when first asked for.
const struct buffer *weight_as_buffer(struct weight *weight, struct error *error);
const struct buffer *weight_as_image(struct weight *weight, const struct image_layout *layout,
                                     struct error *error);
