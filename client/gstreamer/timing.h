// When a frame is late, and what the element adds to a live pipeline's latency.
#pragma once

#include <gst/base/gstbasetransform.h>
#include <stdbool.h>

// Zero-initialise before use.
struct timing {
    gboolean has_asked, is_live;
    GstClockTime upstream; // its latency
    GstClockTime average;  // of the recent runs
    GstClockTime reported; // under the element's lock
    guint64 processed, dropped;
};

// When the frame's wait began, as g_get_monotonic_time counts: now, or in a live pipeline, when it
// was due here.
gint64 timing_arrival(struct timing *timing, GstBaseTransform *element, const GstBuffer *buffer);
void timing_note_run(struct timing *timing, GstBaseTransform *element, GstClockTime took);
// Tells the application, as other elements that drop frames do.
void timing_note_drop(struct timing *timing, GstBaseTransform *element, const GstBuffer *buffer);
// To a latency query that upstream has answered.
void timing_add_latency(struct timing *timing, GstBaseTransform *element, GstQuery *query);
