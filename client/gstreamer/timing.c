#include "client/gstreamer/timing.h"

static GstClockTime running_time(GstBaseTransform *element, const GstBuffer *buffer)
{
    return element->segment.format == GST_FORMAT_TIME
               ? gst_segment_to_running_time(&element->segment, GST_FORMAT_TIME, buffer->pts)
               : GST_CLOCK_TIME_NONE;
}

gint64 timing_arrival(struct timing *timing, GstBaseTransform *element, const GstBuffer *buffer)
{
    if (!timing->has_asked) {
        g_autoptr(GstQuery) query = gst_query_new_latency();
        if (gst_pad_peer_query(element->sinkpad, query))
            gst_query_parse_latency(query, &timing->is_live, &timing->upstream, NULL);
        timing->has_asked = TRUE;
    }
    GstClockTime made = running_time(element, buffer);
    GstClockTime now = gst_element_get_current_running_time(GST_ELEMENT(element));
    bool is_known =
        timing->is_live && GST_CLOCK_TIME_IS_VALID(made) && GST_CLOCK_TIME_IS_VALID(now);
    GstClockTimeDiff waited = is_known ? GST_CLOCK_DIFF(made + timing->upstream, now) : 0;
    return g_get_monotonic_time() - MAX(waited, 0) / GST_USECOND;
}

// The latency only grows, and by a margin, since each change disturbs the whole pipeline.
void timing_note_run(struct timing *timing, GstBaseTransform *element, GstClockTime took)
{
    timing->processed++;
    timing->average = (7 * timing->average + took) / 8;
    if (!timing->is_live || timing->average <= timing->reported)
        return;
    GST_OBJECT_LOCK(element);
    timing->reported = timing->average * 3 / 2;
    GST_OBJECT_UNLOCK(element);
    gst_element_post_message(GST_ELEMENT(element), gst_message_new_latency(GST_OBJECT(element)));
}

void timing_note_drop(struct timing *timing, GstBaseTransform *element, const GstBuffer *buffer)
{
    GstMessage *message =
        gst_message_new_qos(GST_OBJECT(element), timing->is_live, running_time(element, buffer),
                            GST_CLOCK_TIME_NONE, buffer->pts, buffer->duration);
    gst_message_set_qos_stats(message, GST_FORMAT_BUFFERS, timing->processed, ++timing->dropped);
    gst_element_post_message(GST_ELEMENT(element), message);
}

void timing_add_latency(struct timing *timing, GstBaseTransform *element, GstQuery *query)
{
    gboolean is_live;
    GstClockTime least, most;
    gst_query_parse_latency(query, &is_live, &least, &most);
    GST_OBJECT_LOCK(element);
    GstClockTime own = timing->reported;
    GST_OBJECT_UNLOCK(element);
    gst_query_set_latency(query, is_live, least + own,
                          GST_CLOCK_TIME_IS_VALID(most) ? most + own : most);
}
