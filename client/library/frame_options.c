#include "client/library/frame_options.h"

#include <string.h>

static msgpack_object channels(struct tree *tree, const float values[3])
{
    msgpack_object list = tree_array(tree, 3);
    for (int i = 0; i < 3; i++)
        tree_push(&list, tree_float(values[i]));
    return list;
}

static bool add_frame(struct tree *tree, msgpack_object *frames, const opfuse_frame_options *frame,
                      struct error *error)
{
    static const char *const formats[] = {"nv12", "i420", "yuyv", "rgb", "bgr"};
    static const char *const fits[] = {"stretch", "letterbox", "crops"};
    if ((unsigned)frame->format > OPFUSE_BGR)
        return fail(error, ERROR_BAD_REQUEST, "%d is not an opfuse_pixel_format", frame->format);
    if ((unsigned)frame->fit > OPFUSE_CROPS)
        return fail(error, ERROR_BAD_REQUEST, "%d is not an opfuse_fit", frame->fit);
    msgpack_object map = tree_map(tree, 12);
    tree_add(&map, "format", tree_string(formats[frame->format]));
    tree_add(&map, "width", tree_int(frame->width));
    tree_add(&map, "height", tree_int(frame->height));
    tree_add(&map, "matrix", tree_string(frame->bt709 ? "bt709" : "bt601"));
    tree_add(&map, "range", tree_string(frame->full_range ? "full" : "limited"));
    tree_add(&map, "fit", tree_string(fits[frame->fit]));
    tree_add(&map, "fill", tree_int(frame->fill));
    tree_add(&map, "order", tree_string(frame->bgr ? "bgr" : "rgb"));
    tree_add(&map, "mean", channels(tree, frame->mean));
    if (frame->scale[0] != 0 || frame->scale[1] != 0 || frame->scale[2] != 0)
        tree_add(&map, "scale", channels(tree, frame->scale));
    if (frame->model_width)
        tree_add(&map, "model_width", tree_int(frame->model_width));
    if (frame->model_height)
        tree_add(&map, "model_height", tree_int(frame->model_height));
    tree_add(frames, tree_copy(tree, frame->input, frame->input ? strlen(frame->input) : 0), map);
    return true;
}

// The caller's structs are as far apart as its release made them long.
bool add_frames(struct tree *tree, msgpack_object *keys, const opfuse_load_options *options,
                struct error *error)
{
    msgpack_object frames = tree_map(tree, options->frame_count);
    const char *given = (const char *)options->frames;
    for (size_t i = 0; i < options->frame_count; i++) {
        opfuse_frame_options frame;
        if (!options_copy(&frame, sizeof frame, given, error) ||
            !add_frame(tree, &frames, &frame, error))
            return fail_in(error, "frames[%zu]", i);
        given = given ? given + frame.size : NULL;
    }
    if (options->frame_count)
        tree_add(keys, "frames", frames);
    return true;
}

const opfuse_frame_info *frame_info(struct tree *tree, const msgpack_object *entry)
{
    opfuse_frame_info *info = entry ? tree_alloc(tree, 1, sizeof *info) : NULL;
    if (!info)
        return NULL;
    info->model_width = (int)map_int(entry, "model_width", 0);
    info->model_height = (int)map_int(entry, "model_height", 0);
    for (size_t axis = 0; axis < 2; axis++) {
        info->box_scale[axis] = tree_to_number(tree_at(map_get(entry, "box_scale"), axis));
        info->box_offset[axis] = tree_to_number(tree_at(map_get(entry, "box_offset"), axis));
    }
    return info;
}
