// A buffer's frame as a tensor: imported where it lies in descriptors, and otherwise copied.
#pragma once

#include "client/opfuse.h"

#include <gst/video/video.h>
#include <stdbool.h>

// Zero-initialise, but for the first group.
struct frames {
    opfuse_client *client;
    GstVideoInfo video;
    const opfuse_frame_options *seen; // the part of the video that the model sees

    GQueue imports; // the latest used first
    opfuse_tensor *copy;
    bool was_copied; // the latest frame
};

// The tensor serves until the next call. It is NULL, with OPFUSE_OK, for a buffer that cannot be
// read.
opfuse_status frames_take(struct frames *frames, GstBuffer *buffer, opfuse_tensor **tensor);
// Lets go of upstream's memory.
void frames_forget(struct frames *frames);
