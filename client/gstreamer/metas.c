#include "client/gstreamer/metas.h"

#include <math.h>

#define OUTPUTS_META "GstOpfuseOutputsMeta"

void metas_register(void)
{
    static const char *tags[] = {NULL};
    gst_meta_register_custom(OUTPUTS_META, tags, NULL, NULL, NULL);
}

static void append_structure(GValue *array, GstStructure *structure)
{
    GValue value = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), structure);
    gst_value_array_append_and_take_value(array, &value);
}

static GstStructure *describe_output(const struct output *output)
{
    GValue shape = G_VALUE_INIT, extent = G_VALUE_INIT;
    gst_value_array_init(&shape, (guint)output->rank);
    g_value_init(&extent, G_TYPE_INT);
    for (size_t axis = 0; axis < output->rank; axis++) {
        g_value_set_int(&extent, (int)output->dims[axis]);
        gst_value_array_append_value(&shape, &extent);
    }
    GstStructure *tensor =
        gst_structure_new("tensor", "name", G_TYPE_STRING, output->name, "dtype", G_TYPE_STRING,
                          dtype_name(output->dtype), "data", G_TYPE_BYTES, output->bytes, NULL);
    gst_structure_take_value(tensor, "shape", &shape);
    return tensor;
}

void metas_add_outputs(GstBuffer *buffer, const char *element, const GArray *outputs)
{
    GValue tensors = G_VALUE_INIT;
    gst_value_array_init(&tensors, outputs->len);
    for (guint i = 0; i < outputs->len; i++)
        append_structure(&tensors, describe_output(&g_array_index(outputs, struct output, i)));
    GstCustomMeta *meta = gst_buffer_get_custom_meta(buffer, OUTPUTS_META);
    meta = meta ? meta : gst_buffer_add_custom_meta(buffer, OUTPUTS_META);
    gst_structure_take_value(gst_custom_meta_get_structure(meta), element, &tensors);
}

static GstVideoRectangle in_frame(const float *box, const struct regions *regions)
{
    int edges[4];
    for (int i = 0; i < 4; i++) {
        double at = box[i] * regions->frame->box_scale[i % 2] + regions->frame->box_offset[i % 2];
        int end = i % 2 ? regions->video->height : regions->video->width;
        edges[i] = (int)lrint(fmin(fmax(at, 0), end));
    }
    return (GstVideoRectangle){edges[0], edges[1], edges[2] - edges[0], edges[3] - edges[1]};
}

void metas_add_regions(GstBuffer *buffer, const GArray *detections, const struct regions *regions)
{
    guint known = g_strv_length(regions->labels);
    for (guint i = 0; i < detections->len; i++) {
        const struct detection *found = &g_array_index(detections, struct detection, i);
        GstVideoRectangle at = in_frame(found->box, regions);
        if (at.w <= 0 || at.h <= 0)
            continue;
        const char *label =
            (guint)found->class_id < known ? regions->labels[found->class_id] : "object";
        GstStructure *detection =
            gst_structure_new("detection", "label_id", G_TYPE_INT, found->class_id, "confidence",
                              G_TYPE_DOUBLE, (double)found->score, NULL);
        if (regions->listed) {
            GstStructure *entry = gst_structure_copy(detection);
            gst_structure_set(entry, "label", G_TYPE_STRING, label, "x", G_TYPE_INT, at.x, "y",
                              G_TYPE_INT, at.y, "width", G_TYPE_INT, at.w, "height", G_TYPE_INT,
                              at.h, NULL);
            append_structure(regions->listed, entry);
        }
        gst_video_region_of_interest_meta_add_param(
            gst_buffer_add_video_region_of_interest_meta(buffer, label, (guint)at.x, (guint)at.y,
                                                         (guint)at.w, (guint)at.h),
            detection);
    }
}
