// The element's properties.
#pragma once

#include "client/opfuse.h"

#include <gst/video/video.h>
#include <stdbool.h>

// Also their ids as properties, which start at 1.
enum setting {
    SETTING_MODEL = 1,
    SETTING_SOCKET,
    SETTING_PRECISION,
    SETTING_CACHE_ONLY,
    SETTING_FIT,
    SETTING_FILL,
    SETTING_BGR,
    SETTING_MEAN,
    SETTING_SCALE,
    SETTING_MODEL_WIDTH,
    SETTING_MODEL_HEIGHT,
    SETTING_PRIORITY,
    SETTING_DEADLINE,
    SETTING_RECONNECT_TIMEOUT,
    SETTING_DETECTOR,
    SETTING_THRESHOLD,
    SETTING_OVERLAP,
    SETTING_LABELS,
    SETTING_POST_MESSAGES,
    SETTING_END,
};

struct settings {
    GValue of[SETTING_END];
};

void settings_install(GObjectClass *class);
// Both take zeroed settings.
void settings_init(struct settings *settings);
void settings_copy(struct settings *copy, const struct settings *settings);
void settings_clear(struct settings *settings);

// The preparation of frames like these.
bool settings_frame(const struct settings *settings, const GstVideoInfo *video,
                    opfuse_frame_options *frame, GError **error);

#define SETTING(settings, type, name) g_value_get_##type(&(settings)->of[SETTING_##name])
