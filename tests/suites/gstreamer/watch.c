// Runs the pipeline of its arguments, and prints as JSON what each buffer carries at its end.
#include <gst/allocators/allocators.h>
#include <gst/video/video.h>
#include <jansson.h>

static json_t *base64(const void *bytes, gsize size)
{
    g_autofree char *text = g_base64_encode(bytes, size);
    return json_string(text);
}

static json_t *describe_tensor(const GstStructure *tensor)
{
    const GValue *dims = gst_structure_get_value(tensor, "shape");
    json_t *shape = json_array();
    for (guint i = 0; i < gst_value_array_get_size(dims); i++)
        json_array_append_new(shape,
                              json_integer(g_value_get_int(gst_value_array_get_value(dims, i))));
    GBytes *data = g_value_get_boxed(gst_structure_get_value(tensor, "data"));
    return json_pack("{ss ss so so}", "name", gst_structure_get_string(tensor, "name"), "dtype",
                     gst_structure_get_string(tensor, "dtype"), "shape", shape, "data",
                     base64(g_bytes_get_data(data, NULL), g_bytes_get_size(data)));
}

static gboolean add_element(GQuark element, const GValue *tensors, void *outputs)
{
    json_t *list = json_array();
    for (guint i = 0; i < gst_value_array_get_size(tensors); i++)
        json_array_append_new(
            list, describe_tensor(gst_value_get_structure(gst_value_array_get_value(tensors, i))));
    return json_object_set_new(outputs, g_quark_to_string(element), list) == 0;
}

static json_t *describe_regions(GstBuffer *buffer)
{
    json_t *regions = json_array();
    GType kind = GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE;
    GstVideoRegionOfInterestMeta *region;
    for (void *at = NULL; (region = (void *)gst_buffer_iterate_meta_filtered(buffer, &at, kind));) {
        int id = -1;
        double score = -1;
        gst_structure_get(gst_video_region_of_interest_meta_get_param(region, "detection"),
                          "label_id", G_TYPE_INT, &id, "confidence", G_TYPE_DOUBLE, &score, NULL);
        json_array_append_new(regions,
                              json_pack("[sifiiii]", g_quark_to_string(region->roi_type), id, score,
                                        region->x, region->y, region->w, region->h));
    }
    return regions;
}

static void show(GstElement *sink G_GNUC_UNUSED, GstBuffer *buffer)
{
    json_t *outputs = json_object();
    GstCustomMeta *meta = gst_buffer_get_custom_meta(buffer, "GstOpfuseOutputsMeta");
    if (meta)
        gst_structure_foreach(gst_custom_meta_get_structure(meta), add_element, outputs);
    GstMapInfo map;
    gst_buffer_map(buffer, &map, GST_MAP_READ);
    json_t *line = json_pack("{sI so so so}", "number", (json_int_t)buffer->offset, "pixels",
                             base64(map.data, map.size), "outputs", outputs, "regions",
                             describe_regions(buffer));
    gst_buffer_unmap(buffer, &map);
    json_dumpf(line, stdout, 0);
    json_decref(line);
    putchar('\n');
}

int main(int argc, char **argv)
{
    gst_init(&argc, &argv);
    g_autoptr(GError) error = NULL;
    g_autoptr(GstElement) pipeline = gst_parse_launchv((const char **)argv + 1, &error);
    if (!error) {
        g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "end");
        g_object_set(sink, "signal-handoffs", TRUE, NULL);
        g_signal_connect(sink, "handoff", G_CALLBACK(show), NULL);
        gst_element_set_state(pipeline, GST_STATE_PLAYING);
        g_autoptr(GstMessage) last = gst_bus_timed_pop_filtered(
            GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
        if (GST_MESSAGE_TYPE(last) == GST_MESSAGE_ERROR)
            gst_message_parse_error(last, &error, NULL);
        gst_element_set_state(pipeline, GST_STATE_NULL);
    }
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
