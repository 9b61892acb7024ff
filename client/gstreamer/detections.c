#include "client/gstreamer/detections.h"

#include <math.h>
#include <string.h>

// As Ultralytics keeps. It also bounds the work of suppression.
enum { MOST_BOXES = 300 };
enum { CORNERS = 4, ROW_FIELDS = 6 };

static const struct output *output_at(const GArray *outputs, guint place)
{
    return &g_array_index(outputs, struct output, place);
}

static const struct output *output_named(const GArray *outputs, const char *name)
{
    for (guint i = 0; i < outputs->len; i++)
        if (strcmp(output_at(outputs, i)->name, name) == 0)
            return output_at(outputs, i);
    return NULL;
}

// Of a matrix, which may have a batch of one before it; else -1.
static int64_t matrix_extent(const struct output *output, size_t axis)
{
    bool is_matrix = output->rank == 2 || (output->rank == 3 && output->dims[0] == 1);
    return is_matrix ? output->dims[output->rank - 2 + axis] : -1;
}

static bool has_form(const GArray *outputs, enum detector detector)
{
    const struct output *first = output_at(outputs, 0), *boxes = output_named(outputs, "boxes");
    const struct output *scores = output_named(outputs, "scores");
    const struct output *labels = output_named(outputs, "labels");
    switch (detector) {
    case DETECTOR_YOLOV8:
        return matrix_extent(first, 0) > CORNERS;
    case DETECTOR_YOLOV5:
        return matrix_extent(first, 1) > CORNERS + 1;
    case DETECTOR_ROWS:
        return matrix_extent(first, 1) >= ROW_FIELDS;
    case DETECTOR_NAMED:
        return boxes && scores && labels && boxes->count == CORNERS * scores->count &&
               labels->count == scores->count;
    default:
        return true;
    }
}

// YOLO's cells lie at strides of 8, 16 and 32, and YOLOv5 has three anchors in each.
static enum detector guess_detector(const GArray *outputs, const opfuse_frame_info *frame)
{
    const struct output *first = output_at(outputs, 0);
    int64_t cells = 0;
    for (int64_t stride = 8; stride <= 32; stride *= 2)
        cells += (frame->model_width + stride - 1) / stride *
                 ((frame->model_height + stride - 1) / stride);
    if (has_form(outputs, DETECTOR_NAMED))
        return DETECTOR_NAMED;
    if (first->rank != 3)
        return DETECTOR_NONE;
    if (matrix_extent(first, 1) == cells && has_form(outputs, DETECTOR_YOLOV8))
        return DETECTOR_YOLOV8;
    if (matrix_extent(first, 0) == 3 * cells && has_form(outputs, DETECTOR_YOLOV5))
        return DETECTOR_YOLOV5;
    return matrix_extent(first, 1) == ROW_FIELDS ? DETECTOR_ROWS : DETECTOR_NONE;
}

// A NaN anywhere fails one of these tests.
static void consider(GArray *found, const struct search *search, const float *box, float score,
                     float class_id)
{
    if (!(score >= search->threshold && box[2] > box[0] && box[3] > box[1] && class_id >= 0 &&
          class_id < (float)G_MAXINT))
        return;
    struct detection detection = {{box[0], box[1], box[2], box[3]}, score, (int)class_id};
    g_array_append_val(found, detection);
}

// An anchor has a centre and a size; in YOLOv5 an objectness; and then each class's score.
static void read_anchors(GArray *found, const struct search *search, const struct output *output,
                         bool is_v5)
{
    g_autoptr(GBytes) floats = output_floats(output);
    size_t anchors = (size_t)matrix_extent(output, !is_v5), first = CORNERS + is_v5;
    size_t fields = (size_t)matrix_extent(output, is_v5), step = is_v5 ? 1 : anchors;
    size_t classes = search->classes ? MIN(search->classes, fields - first) : fields - first;
    const float *at = g_bytes_get_data(floats, NULL);
    for (size_t anchor = 0; anchor < anchors; anchor++, at += is_v5 ? fields : 1) {
        float objectness = is_v5 ? at[CORNERS] : 1, most = -INFINITY;
        size_t best = 0;
        for (size_t i = 0; objectness >= search->threshold && i < classes; i++)
            if (at[(first + i) * step] > most)
                most = at[(first + (best = i)) * step];
        float x = at[0], y = at[step], across = at[2 * step] / 2, down = at[3 * step] / 2;
        consider(found, search, (float[]){x - across, y - down, x + across, y + down},
                 objectness * most, (float)best);
    }
}

static void read_rows(GArray *found, const struct search *search, const struct output *output)
{
    g_autoptr(GBytes) floats = output_floats(output);
    const float *row = g_bytes_get_data(floats, NULL);
    for (int64_t i = 0; i < matrix_extent(output, 0); i++, row += matrix_extent(output, 1))
        consider(found, search, row, row[CORNERS], row[CORNERS + 1]);
}

static void read_named(GArray *found, const struct search *search, const GArray *outputs)
{
    g_autoptr(GBytes) boxes = output_floats(output_named(outputs, "boxes"));
    g_autoptr(GBytes) scores = output_floats(output_named(outputs, "scores"));
    g_autoptr(GBytes) labels = output_floats(output_named(outputs, "labels"));
    const float *box = g_bytes_get_data(boxes, NULL), *score = g_bytes_get_data(scores, NULL);
    const float *label = g_bytes_get_data(labels, NULL);
    for (size_t i = 0; i < output_named(outputs, "scores")->count; i++)
        consider(found, search, box + CORNERS * i, score[i], label[i]);
}

static int best_first(const void *a, const void *b)
{
    const struct detection *first = a, *second = b;
    return (first->score < second->score) - (first->score > second->score);
}

static float overlap_of(const float *a, const float *b)
{
    float shared = fmaxf(fminf(a[2], b[2]) - fmaxf(a[0], b[0]), 0) *
                   fmaxf(fminf(a[3], b[3]) - fmaxf(a[1], b[1]), 0);
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
}

static void keep_best(GArray *found, float most_overlap)
{
    g_array_sort(found, best_first);
    struct detection *all = (struct detection *)(void *)found->data;
    guint kept = 0;
    for (guint i = 0; i < found->len && kept < MOST_BOXES; i++) {
        bool is_hidden = false;
        for (guint j = 0; j < kept && !is_hidden; j++)
            is_hidden = all[j].class_id == all[i].class_id &&
                        overlap_of(all[j].box, all[i].box) > most_overlap;
        if (!is_hidden)
            all[kept++] = all[i];
    }
    g_array_set_size(found, kept);
}

GArray *detections_find(const GArray *outputs, const struct search *search)
{
    enum detector detector = search->detector == DETECTOR_AUTO
                                 ? guess_detector(outputs, search->frame)
                                 : search->detector;
    if (!has_form(outputs, detector))
        return NULL;
    GArray *found = g_array_new(FALSE, FALSE, sizeof(struct detection));
    bool has_anchors = detector == DETECTOR_YOLOV8 || detector == DETECTOR_YOLOV5;
    if (has_anchors)
        read_anchors(found, search, output_at(outputs, 0), detector == DETECTOR_YOLOV5);
    else if (detector == DETECTOR_ROWS)
        read_rows(found, search, output_at(outputs, 0));
    else if (detector == DETECTOR_NAMED)
        read_named(found, search, outputs);
    keep_best(found, has_anchors ? search->overlap : INFINITY);
    return found;
}
