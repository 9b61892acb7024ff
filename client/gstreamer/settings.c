#include "client/gstreamer/settings.h"

#include "client/gstreamer/detections.h"

#include <string.h>

#define BEFORE_START (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)
#define ANY_TIME (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING)

enum { LONGEST_SIDE = 16384, LONGEST_MS = 1000000000 };

static const GEnumValue precisions[] = {
    {OPFUSE_F32, "Single precision", "f32"},
    {OPFUSE_F16, "Half tensors", "f16"},
    {OPFUSE_F16_FAST, "Half tensors and sums", "f16-fast"},
    {0},
};
static const GEnumValue fits[] = {
    {OPFUSE_STRETCH, "Fill the model's input", "stretch"},
    {OPFUSE_LETTERBOX, "Keep the proportions, inside a border", "letterbox"},
    {0},
};
static const GEnumValue priorities[] = {
    {OPFUSE_LOW, "Low", "low"},
    {OPFUSE_NORMAL, "Normal", "normal"},
    {OPFUSE_HIGH, "High", "high"},
    {0},
};
static const GEnumValue detectors[] = {
    {DETECTOR_AUTO, "Whichever of these the outputs' shapes and names show", "auto"},
    {DETECTOR_NONE, "No boxes", "none"},
    {DETECTOR_YOLOV8, "[1, 4 + classes, anchors]", "yolov8"},
    {DETECTOR_YOLOV5, "[1, anchors, 5 + classes]", "yolov5"},
    {DETECTOR_ROWS, "Rows of x0, y0, x1, y1, score and class", "rows"},
    {DETECTOR_NAMED, "Outputs called boxes, scores and labels", "named"},
    {0},
};

static GParamSpec *specs[SETTING_END];

static GParamSpec *text(const char *name, const char *about)
{
    return g_param_spec_string(name, name, about, NULL, BEFORE_START);
}

static GParamSpec *choice(const char *name, const char *about, const char *type,
                          const GEnumValue *values, GParamFlags flags)
{
    return g_param_spec_enum(name, name, about, g_enum_register_static(type, values), 0, flags);
}

static GParamSpec *number(const char *name, const char *about, int most, int fallback,
                          GParamFlags flags)
{
    return g_param_spec_int(name, name, about, 0, most, fallback, flags);
}

static GParamSpec *share(const char *name, const char *about, double fallback)
{
    return g_param_spec_double(name, name, about, 0, 1, fallback, ANY_TIME);
}

static GParamSpec *flag(const char *name, const char *about, GParamFlags flags)
{
    return g_param_spec_boolean(name, name, about, FALSE, flags);
}

void settings_install(GObjectClass *class)
{
    // clang-format off
    GParamSpec *const all[SETTING_END] = {
        [SETTING_MODEL] = text("model", "The .onnx, .json or .msgpack file, of one image input"),
        [SETTING_SOCKET] = text("socket", "The daemon's; else $OPFUSE_SOCKET, the system's or a private one"),
        [SETTING_PRECISION] = choice("precision", "Of the model's arithmetic", "GstOpfusePrecision", precisions, BEFORE_START),
        [SETTING_CACHE_ONLY] = flag("cache-only", "Fail rather than compile", BEFORE_START),
        [SETTING_FIT] = choice("fit", "How a frame is scaled", "GstOpfuseFit", fits, BEFORE_START),
        [SETTING_FILL] = number("fill", "The grey level of a letterbox's border", 255, 0, BEFORE_START),
        [SETTING_BGR] = flag("bgr", "The model takes blue first", BEFORE_START),
        [SETTING_MEAN] = text("mean", "M or M,M,M; a value is (level - mean) * scale"),
        [SETTING_SCALE] = text("scale", "S or S,S,S; else 1/255, or 1 for a model of integers"),
        [SETTING_MODEL_WIDTH] = number("model-width", "Where the model leaves it open", LONGEST_SIDE, 0, BEFORE_START),
        [SETTING_MODEL_HEIGHT] = number("model-height", "Where the model leaves it open", LONGEST_SIDE, 0, BEFORE_START),
        [SETTING_PRIORITY] = choice("priority", "Among the daemon's clients", "GstOpfusePriority", priorities, ANY_TIME),
        [SETTING_DEADLINE] = number("deadline", "Drop a frame that waits for more milliseconds; 0 for never", LONGEST_MS, 0, ANY_TIME),
        [SETTING_RECONNECT_TIMEOUT] = number("reconnect-timeout", "Milliseconds to wait for a daemon that has gone", LONGEST_MS, 30000, ANY_TIME),
        [SETTING_DETECTOR] = choice("detector", "The form of the model's boxes", "GstOpfuseDetector", detectors, ANY_TIME),
        [SETTING_THRESHOLD] = share("threshold", "The least score of a box", 0.25),
        [SETTING_OVERLAP] = share("overlap", "The intersection over union above which YOLO's lesser box of a class is dropped", 0.45),
        [SETTING_LABELS] = text("labels", "A file with a class's name on each line; else the model's own names"),
        [SETTING_POST_MESSAGES] = flag("post-messages", "Post each frame's boxes on the bus", ANY_TIME),
    };
    // clang-format on
    memcpy(specs, all, sizeof specs);
    g_object_class_install_properties(class, SETTING_END, specs);
}

void settings_init(struct settings *settings)
{
    for (int id = SETTING_MODEL; id < SETTING_END; id++)
        g_param_value_set_default(specs[id], &settings->of[id]);
}

void settings_copy(struct settings *copy, const struct settings *settings)
{
    for (int id = SETTING_MODEL; id < SETTING_END; id++)
        g_value_copy(&settings->of[id], g_value_init(&copy->of[id], specs[id]->value_type));
}

void settings_clear(struct settings *settings)
{
    for (int id = SETTING_MODEL; id < SETTING_END; id++)
        g_value_unset(&settings->of[id]);
}

// A number, or a quotient such as 1/255.
static bool parse_number(const char *word, float *value)
{
    char *end;
    double result = g_ascii_strtod(word, &end);
    if (end != word && *end == '/')
        result /= g_ascii_strtod(word = end + 1, &end);
    *value = (float)result;
    return end != word && !*end;
}

static bool parse_channels(const char *name, const char *given, float values[3], GError **error)
{
    if (!given)
        return true;
    g_auto(GStrv) words = g_strsplit(given, ",", 0);
    guint count = g_strv_length(words);
    bool ok = count == 1 || count == 3;
    for (guint i = 0; ok && i < 3; i++)
        ok = parse_number(words[i % count], &values[i]);
    if (!ok)
        g_set_error(error, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS,
                    "%s takes one number, or three with commas between, not '%s'", name, given);
    return ok;
}

// The caps allow no others.
static opfuse_pixel_format pixel_format(const GstVideoInfo *video)
{
    switch (GST_VIDEO_INFO_FORMAT(video)) {
    case GST_VIDEO_FORMAT_NV12:
        return OPFUSE_NV12;
    case GST_VIDEO_FORMAT_I420:
        return OPFUSE_I420;
    case GST_VIDEO_FORMAT_YUY2:
        return OPFUSE_YUYV;
    case GST_VIDEO_FORMAT_RGB:
        return OPFUSE_RGB;
    default:
        return OPFUSE_BGR;
    }
}

// An odd last column or row of YUV has chroma to itself, which no frame can describe.
static int in_whole_chroma(int pixels, guint subsampling)
{
    return pixels >> subsampling << subsampling;
}

bool settings_frame(const struct settings *settings, const GstVideoInfo *video,
                    opfuse_frame_options *frame, GError **error)
{
    const GstVideoColorimetry *colours = &video->colorimetry;
    bool is_yuv = GST_VIDEO_INFO_IS_YUV(video);
    *frame = (opfuse_frame_options){
        .size = sizeof *frame,
        .format = pixel_format(video),
        .width = in_whole_chroma(video->width, video->finfo->w_sub[GST_VIDEO_COMP_U]),
        .height = in_whole_chroma(video->height, video->finfo->h_sub[GST_VIDEO_COMP_U]),
        .bt709 = is_yuv && colours->matrix == GST_VIDEO_COLOR_MATRIX_BT709,
        .full_range = is_yuv && colours->range == GST_VIDEO_COLOR_RANGE_0_255,
        .fit = (opfuse_fit)SETTING(settings, enum, FIT),
        .fill = SETTING(settings, int, FILL),
        .bgr = SETTING(settings, boolean, BGR),
        .model_width = SETTING(settings, int, MODEL_WIDTH),
        .model_height = SETTING(settings, int, MODEL_HEIGHT),
    };
    if (is_yuv && !frame->bt709 && colours->matrix != GST_VIDEO_COLOR_MATRIX_BT601) {
        g_autofree char *name = gst_video_colorimetry_to_string(colours);
        g_set_error(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT,
                    "the colorimetry %s is not supported; convert it to bt601 or bt709", name);
        return false;
    }
    return parse_channels("mean", SETTING(settings, string, MEAN), frame->mean, error) &&
           parse_channels("scale", SETTING(settings, string, SCALE), frame->scale, error);
}
