// The element's model on the daemon. It is loaded for the first frame of each format.
#pragma once

#include "client/gstreamer/frames.h"
#include "client/gstreamer/settings.h"

// Zero-initialise before use.
struct model {
    opfuse_client *client;
    bool is_cut_off; // until it has connected again
    opfuse_frame_options preparation;
    struct frames frames;
    opfuse_graph *graph;
    opfuse_tensor **outputs;
    size_t output_count;
};

// Those below that give a status set the error unless it is OPFUSE_OK.

opfuse_status model_connect(struct model *model, const struct settings *settings, GError **error);
bool model_set_format(struct model *model, const struct settings *settings,
                      const GstVideoInfo *video, GError **error);
// Connects again and loads, where it has to. That may compile.
opfuse_status model_make_ready(struct model *model, const struct settings *settings,
                               GError **error);
opfuse_status model_run(struct model *model, GstBuffer *buffer, const opfuse_run_options *options,
                        GError **error);
void model_close(struct model *model);
