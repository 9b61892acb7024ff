// opfuseinfer: runs a model on each frame, and passes the frame on with the results attached.
#include "client/gstreamer/labels.h"
#include "client/gstreamer/metas.h"
#include "client/gstreamer/model.h"
#include "client/gstreamer/pool.h"
#include "client/gstreamer/timing.h"

#include <gst/allocators/allocators.h>

#define FORMATS "{ NV12, I420, YUY2, RGB, BGR }"
#define VIDEO                                                                                      \
    GST_VIDEO_CAPS_MAKE(FORMATS)                                                                   \
    "; " GST_VIDEO_CAPS_MAKE_WITH_FEATURES(GST_CAPS_FEATURE_MEMORY_DMABUF, FORMATS)

enum { RETRY_US = 50000, US_PER_MS = 1000 };

typedef struct {
    GstBaseTransform base;
    struct settings settings; // under the object's lock
    struct model model;
    struct timing timing;
    GStrv labels;
    gint64 failing_since; // 0 while the daemon serves
} GstOpfuseInfer;

typedef GstBaseTransformClass GstOpfuseInferClass;

GType gst_opfuse_infer_get_type(void);
G_DEFINE_TYPE(GstOpfuseInfer, gst_opfuse_infer, GST_TYPE_BASE_TRANSFORM)

GST_DEBUG_CATEGORY_STATIC(category);
#define GST_CAT_DEFAULT category
#define PARENT GST_BASE_TRANSFORM_CLASS(gst_opfuse_infer_parent_class)

// The settings of one moment, which another thread cannot change.
typedef struct settings Snapshot;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Snapshot, settings_clear)

static Snapshot snapshot(GstOpfuseInfer *self)
{
    Snapshot copy = {0};
    GST_OBJECT_LOCK(self);
    settings_copy(&copy, &self->settings);
    GST_OBJECT_UNLOCK(self);
    return copy;
}

static void set_property(GObject *object, guint id, const GValue *value,
                         GParamSpec *spec G_GNUC_UNUSED)
{
    GST_OBJECT_LOCK(object);
    g_value_copy(value, &((GstOpfuseInfer *)object)->settings.of[id]);
    GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec G_GNUC_UNUSED)
{
    GST_OBJECT_LOCK(object);
    g_value_copy(&((GstOpfuseInfer *)object)->settings.of[id], value);
    GST_OBJECT_UNLOCK(object);
}

// Returns FALSE.
static gboolean report(GstOpfuseInfer *self, GError *error)
{
    gst_element_post_message(GST_ELEMENT(self),
                             gst_message_new_error(GST_OBJECT(self), error, NULL));
    return FALSE;
}

static gboolean start(GstBaseTransform *base)
{
    GstOpfuseInfer *self = (GstOpfuseInfer *)base;
    g_auto(Snapshot) settings = snapshot(self);
    g_autoptr(GError) error = NULL;
    const char *labels = SETTING(&settings, string, LABELS);
    g_clear_pointer(&self->labels, g_strfreev);
    self->timing = (struct timing){0};
    self->failing_since = 0;
    if (!SETTING(&settings, string, MODEL))
        g_set_error(&error, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS,
                    "set the property model");
    else if (!labels || (self->labels = labels_of_file(labels, &error)))
        model_connect(&self->model, &settings, &error);
    return !error || report(self, error);
}

static gboolean stop(GstBaseTransform *base)
{
    model_close(&((GstOpfuseInfer *)base)->model);
    return TRUE;
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *caps, GstCaps *same G_GNUC_UNUSED)
{
    GstOpfuseInfer *self = (GstOpfuseInfer *)base;
    g_auto(Snapshot) settings = snapshot(self);
    g_autoptr(GError) error = NULL;
    GstVideoInfo video;
    self->timing.has_asked = FALSE;
    return gst_video_info_from_caps(&video, caps) &&
           (model_set_format(&self->model, &settings, &video, &error) || report(self, error));
}

// The model must see what downstream will, so upstream has to do its own cropping.
static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    guint place;
    PARENT->propose_allocation(base, decided, query);
    if (gst_query_find_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, &place))
        gst_query_remove_nth_allocation_meta(query, place);
    return pool_propose(query);
}

// Before either of the first two, upstream may wait to get all its buffers back.
static gboolean answer_query(GstBaseTransform *base, GstPadDirection direction, GstQuery *query)
{
    GstOpfuseInfer *self = (GstOpfuseInfer *)base;
    GstQueryType type = GST_QUERY_TYPE(query);
    if (direction == GST_PAD_SINK && (type == GST_QUERY_DRAIN || type == GST_QUERY_ALLOCATION))
        frames_forget(&self->model.frames);
    gboolean is_answered = PARENT->query(base, direction, query);
    if (is_answered && direction == GST_PAD_SRC && type == GST_QUERY_LATENCY)
        timing_add_latency(&self->timing, base, query);
    return is_answered;
}

// `due` is when the frame is too late to start, or 0.
static opfuse_status try_frame(GstOpfuseInfer *self, const struct settings *settings,
                               GstBuffer *buffer, gint64 due, GError **error)
{
    opfuse_status status = model_make_ready(&self->model, settings, error);
    if (status != OPFUSE_OK)
        return status;
    gint64 started = g_get_monotonic_time();
    if (due && started >= due)
        return OPFUSE_DEADLINE_EXCEEDED;
    opfuse_run_options options = {.size = sizeof options,
                                  .priority = (opfuse_priority)SETTING(settings, enum, PRIORITY),
                                  .deadline_ms = due ? (double)(due - started) / US_PER_MS : 0};
    status = model_run(&self->model, buffer, &options, error);
    if (status == OPFUSE_OK)
        timing_note_run(&self->timing, &self->base,
                        (GstClockTime)(g_get_monotonic_time() - started) * GST_USECOND);
    return status;
}

static bool may_recover(GstOpfuseInfer *self, const struct settings *settings, opfuse_status status,
                        const GError *error)
{
    if (status != OPFUSE_DISCONNECTED && status != OPFUSE_DEVICE_LOST && status != OPFUSE_BUSY)
        return false;
    if (!self->failing_since) {
        self->failing_since = g_get_monotonic_time();
        GST_ELEMENT_WARNING(self, RESOURCE, BUSY, ("waiting for the daemon: %s", error->message),
                            (NULL));
    }
    return g_get_monotonic_time() - self->failing_since <
           (gint64)SETTING(settings, int, RECONNECT_TIMEOUT) * US_PER_MS;
}

// A frame waits for a daemon that has gone, so that none passes without its results.
static GstFlowReturn run_frame(GstOpfuseInfer *self, const struct settings *settings,
                               GstBuffer *buffer)
{
    gint64 arrival = timing_arrival(&self->timing, &self->base, buffer);
    gint64 allowed = (gint64)SETTING(settings, int, DEADLINE) * US_PER_MS;
    gint64 due = allowed ? arrival + allowed : 0;
    while (!GST_PAD_IS_FLUSHING(self->base.sinkpad) && !GST_PAD_IS_FLUSHING(self->base.srcpad)) {
        g_autoptr(GError) error = NULL;
        opfuse_status status = try_frame(self, settings, buffer, due, &error);
        if (status == OPFUSE_OK || (status == OPFUSE_DEADLINE_EXCEEDED && due)) {
            self->failing_since = 0;
            return status == OPFUSE_OK ? GST_FLOW_OK : GST_BASE_TRANSFORM_FLOW_DROPPED;
        }
        if (!may_recover(self, settings, status, error)) {
            report(self, error);
            return GST_FLOW_ERROR;
        }
        if (due && g_get_monotonic_time() >= due)
            return GST_BASE_TRANSFORM_FLOW_DROPPED;
        g_usleep(RETRY_US);
    }
    return GST_FLOW_FLUSHING;
}

static void post_regions(GstOpfuseInfer *self, const GstBuffer *buffer, GValue *regions)
{
    GstStructure *fields =
        gst_structure_new("opfuseinfer", "timestamp", GST_TYPE_CLOCK_TIME, buffer->pts, NULL);
    gst_structure_take_value(fields, "regions", regions);
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), fields));
}

static bool attach_results(GstOpfuseInfer *self, const struct settings *settings, GstBuffer *buffer)
{
    const struct model *model = &self->model;
    if (!self->labels)
        self->labels = labels_of_model(model->graph);
    struct search search = {(enum detector)SETTING(settings, enum, DETECTOR),
                            opfuse_input(model->graph, 0)->frame, g_strv_length(self->labels),
                            (float)SETTING(settings, double, THRESHOLD),
                            (float)SETTING(settings, double, OVERLAP)};
    g_autoptr(GArray) outputs = outputs_take(model->graph, model->outputs);
    g_autoptr(GArray) detections = detections_find(outputs, &search);
    if (!detections)
        return false;
    g_autofree char *name = gst_element_get_name(self);
    metas_add_outputs(buffer, name, outputs);
    GValue listed = G_VALUE_INIT;
    struct regions regions = {
        search.frame, &model->frames.video, self->labels,
        SETTING(settings, boolean, POST_MESSAGES) ? gst_value_array_init(&listed, 0) : NULL};
    metas_add_regions(buffer, detections, &regions);
    if (regions.listed)
        post_regions(self, buffer, regions.listed);
    return true;
}

static GstFlowReturn transform(GstBaseTransform *base, GstBuffer *buffer)
{
    GstOpfuseInfer *self = (GstOpfuseInfer *)base;
    g_auto(Snapshot) settings = snapshot(self);
    GstFlowReturn flow = run_frame(self, &settings, buffer);
    if (flow == GST_BASE_TRANSFORM_FLOW_DROPPED)
        timing_note_drop(&self->timing, base, buffer);
    if (flow != GST_FLOW_OK)
        return flow;
    GST_DEBUG_OBJECT(self, "the frame was %s", self->model.frames.was_copied ? "copied" : "shared");
    if (attach_results(self, &settings, buffer))
        return GST_FLOW_OK;
    GST_ELEMENT_ERROR(self, LIBRARY, SETTINGS,
                      ("the model's outputs lack the form that the property detector names"),
                      (NULL));
    return GST_FLOW_ERROR;
}

static void finalize(GObject *object)
{
    GstOpfuseInfer *self = (GstOpfuseInfer *)object;
    settings_clear(&self->settings);
    g_strfreev(self->labels);
    G_OBJECT_CLASS(gst_opfuse_infer_parent_class)->finalize(object);
}

static void gst_opfuse_infer_init(GstOpfuseInfer *self)
{
    settings_init(&self->settings);
    gst_base_transform_set_qos_enabled(&self->base, TRUE);
}

static void gst_opfuse_infer_class_init(GstOpfuseInferClass *class)
{
    static GstStaticPadTemplate pads[] = {
        GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(VIDEO)),
        GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(VIDEO)),
    };
    GObjectClass *object = G_OBJECT_CLASS(class);
    object->set_property = set_property;
    object->get_property = get_property;
    object->finalize = finalize;
    settings_install(object);
    for (size_t i = 0; i < G_N_ELEMENTS(pads); i++)
        gst_element_class_add_static_pad_template(GST_ELEMENT_CLASS(class), &pads[i]);
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(class), "opfuse inference", "Filter/Analyzer/Video",
        "Runs a neural network on each frame, through the opfuse daemon", "opfuse");
    class->start = start;
    class->stop = stop;
    class->set_caps = set_caps;
    class->propose_allocation = propose_allocation;
    class->query = answer_query;
    class->transform_ip = transform;
}

static gboolean register_plugin(GstPlugin *plugin)
{
    GST_DEBUG_CATEGORY_INIT(category, "opfuseinfer", 0, "opfuse inference");
    metas_register();
    return gst_element_register(plugin, "opfuseinfer", GST_RANK_NONE, gst_opfuse_infer_get_type());
}

#define PACKAGE "opfuse"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, opfuse, "Neural networks on OpenCL",
                  register_plugin, OPFUSE_VERSION, GST_LICENSE_UNKNOWN, PACKAGE, PACKAGE)
