// Reads a detector's boxes from its outputs.
#pragma once

#include "client/gstreamer/outputs.h"

enum detector {
    DETECTOR_AUTO,
    DETECTOR_NONE,
    DETECTOR_YOLOV8,
    DETECTOR_YOLOV5,
    DETECTOR_ROWS,
    DETECTOR_NAMED,
};

struct detection {
    float box[4]; // x0, y0, x1, y1 in the model's pixels
    float score;
    int class_id;
};

struct search {
    enum detector detector;
    const opfuse_frame_info *frame;
    size_t classes; // 0 if unknown. YOLO's masks and poses follow so many scores.
    float threshold, overlap;
};

// Of `struct detection`, the best first. NULL where the outputs lack the form that was asked for.
GArray *detections_find(const GArray *outputs, const struct search *search);
