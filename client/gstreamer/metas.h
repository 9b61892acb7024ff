// What the element attaches to a buffer. docs/gstreamer.md has the fields.
#pragma once

#include "client/gstreamer/detections.h"

#include <gst/video/video.h>

void metas_register(void);
// Beside those of any element before this one.
void metas_add_outputs(GstBuffer *buffer, const char *element, const GArray *outputs);

struct regions {
    const opfuse_frame_info *frame;
    const GstVideoInfo *video;
    GStrv labels;
    GValue *listed; // an array that gets a structure for each region; may be NULL
};

// A region of interest for each box, as far as that lies in the frame.
void metas_add_regions(GstBuffer *buffer, const GArray *detections, const struct regions *regions);
