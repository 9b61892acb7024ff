#include "read/frames.h"

#include "read/scopes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONGEST_SIDE = 16384, CHANNELS = 3 };
enum format { NV12, I420, YUYV, RGB, BGR };
enum fit { STRETCH, LETTERBOX, CROPS };

static const char *const formats[] = {"nv12", "i420", "yuyv", "rgb", "bgr", NULL};
static const char *const matrices[] = {"bt601", "bt709", NULL};
static const char *const ranges[] = {"limited", "full", NULL};
static const char *const fits[] = {"stretch", "letterbox", "crops", NULL};
static const char *const orders[] = {"rgb", "bgr", NULL};

// Pairs are across, then down.
struct frame {
    const char *name;
    int format, matrix, range, fit, order;
    int64_t size[2], model_size[2], fill;
    double mean[CHANNELS], scale[CHANNELS];
    // Of the model's input.
    enum dtype dtype;
    bool has_batch, is_channels_last;
    msgpack_object batch;
    // Where the picture lies in that.
    int64_t start[2], extent[2];
};

static bool read_number(const msgpack_object *map, const char *key, int64_t least, int64_t most,
                        int64_t *value, struct error *error)
{
    if (map_get(map, key) && !as_int(map_get(map, key), value))
        *value = least - 1;
    return (*value >= least && *value <= most) ||
           fail(error, ERROR_BAD_REQUEST,
                "\"%s\" must be given as an integer from %" PRId64 " to %" PRId64, key, least,
                most);
}

static bool read_channels(const msgpack_object *map, const char *key, double fallback,
                          double *values, struct error *error)
{
    const msgpack_object *given = map_get(map, key);
    for (size_t i = 0; i < CHANNELS; i++) {
        values[i] = fallback;
        if (given &&
            !(as_number(tree_count(given) == CHANNELS ? tree_at(given, i) : given, &values[i]) &&
              isfinite((float)values[i])))
            return fail(error, ERROR_BAD_REQUEST,
                        "\"%s\" must be a finite number, or a list of three", key);
        values[i] = (float)values[i]; // so that every client's 1/255 is the same
    }
    return true;
}

// Channels come first unless only the last axis can hold them.
static bool read_input(struct frame *frame, struct tree *tree, const msgpack_object *input,
                       struct error *error)
{
    struct shape shape = {0};
    bool has_rank = tree_to_shape(map_get(input, "shape"), &shape);
    frame->has_batch = shape.rank == 4;
    const int64_t *dims = shape.dims + frame->has_batch;
    frame->is_channels_last = dims[0] != CHANNELS && dims[2] == CHANNELS;
    int64_t channels = dims[frame->is_channels_last ? 2 : 0];
    if (!has_rank || shape.rank < 3 || shape.rank > 4 || (channels != CHANNELS && channels >= 0) ||
        !dtype_from_name(tree_text(tree, input, "dtype"), &frame->dtype) ||
        frame->dtype == DTYPE_BOOL)
        return fail(error, ERROR_UNSUPPORTED,
                    "a frame needs an input of numbers, of rank 3 or 4, with 3 channels first or "
                    "last");
    frame->batch = frame->has_batch ? *tree_at(map_get(input, "shape"), 0) : tree_int(1);
    frame->model_size[0] = dims[2 - frame->is_channels_last];
    frame->model_size[1] = dims[1 - frame->is_channels_last];
    return true;
}

static bool read_model_size(struct frame *frame, const msgpack_object *map, struct error *error)
{
    static const char *const keys[] = {"model_width", "model_height"};
    for (int axis = 0; axis < 2; axis++) {
        int64_t *size = &frame->model_size[axis], declared = *size;
        if (declared < 0 && !map_get(map, keys[axis]))
            return fail(error, ERROR_BAD_REQUEST,
                        "the model leaves its size open, so give \"%s\" and \"%s\"", keys[0],
                        keys[1]);
        if (!read_number(map, keys[axis], 1, LONGEST_SIDE, size, error))
            return false;
        if (declared >= 0 && *size != declared)
            return fail(error, ERROR_BAD_REQUEST, "\"%s\" is fixed at %" PRId64 " by the model",
                        keys[axis], declared);
    }
    return true;
}

static bool read_settings(struct frame *frame, const msgpack_object *map, struct error *error)
{
    static const char *const keys[] = {"format", "width", "height", "matrix",      "range",
                                       "fit",    "order", "mean",   "model_width", "model_height",
                                       "scale",  "fill",  NULL};
    if (!map_get(map, "format"))
        return fail(error, ERROR_BAD_REQUEST, "it must be a map with a \"format\"");
    return refuse_other_keys(map, keys, error) &&
           optional_choice(map, "format", formats, &frame->format, error) &&
           optional_choice(map, "matrix", matrices, &frame->matrix, error) &&
           optional_choice(map, "range", ranges, &frame->range, error) &&
           optional_choice(map, "fit", fits, &frame->fit, error) &&
           optional_choice(map, "order", orders, &frame->order, error) &&
           read_number(map, "width", 1, LONGEST_SIDE, &frame->size[0], error) &&
           read_number(map, "height", 1, LONGEST_SIDE, &frame->size[1], error) &&
           read_number(map, "fill", 0, UINT8_MAX, &frame->fill, error) &&
           read_channels(map, "mean", 0, frame->mean, error) &&
           read_channels(map, "scale", dtype_is_float(frame->dtype) ? 1.0 / UINT8_MAX : 1,
                         frame->scale, error) &&
           read_model_size(frame, map, error);
}

static bool check_sizes(const struct frame *frame, struct error *error)
{
    if (frame->format <= YUYV && frame->size[0] % 2)
        return fail(error, ERROR_UNSUPPORTED, "%s needs an even width", formats[frame->format]);
    if (frame->format <= I420 && frame->size[1] % 2)
        return fail(error, ERROR_UNSUPPORTED, "%s needs an even height", formats[frame->format]);
    int64_t batch = tree_to_int(&frame->batch, -1);
    return frame->fit == CROPS || batch < 0 || batch == 1 ||
           fail(error, ERROR_UNSUPPORTED,
                "the model takes a batch of %" PRId64 ", which only the fit \"crops\" can fill",
                batch);
}

static void place_picture(struct frame *frame)
{
    double zoom = fmin((double)frame->model_size[0] / (double)frame->size[0],
                       (double)frame->model_size[1] / (double)frame->size[1]);
    for (int axis = 0; axis < 2; axis++) {
        frame->extent[axis] = frame->fit == LETTERBOX
                                  ? llrint(fmax(zoom * (double)frame->size[axis], 1))
                                  : frame->model_size[axis];
        frame->start[axis] = (frame->model_size[axis] - frame->extent[axis]) / 2;
    }
}

static msgpack_object reals(struct tree *tree, const double *values, size_t count)
{
    msgpack_object list = tree_array(tree, count);
    for (size_t i = 0; i < count; i++)
        tree_push(&list, tree_float(values[i]));
    return list;
}

// Those that the node and the reply have in common, with room for the rest of either.
static msgpack_object common_settings(struct tree *tree, const struct frame *frame)
{
    msgpack_object map = tree_map(tree, 14);
    tree_add(&map, "format", tree_string(formats[frame->format]));
    tree_add(&map, "matrix", tree_string(matrices[frame->matrix]));
    tree_add(&map, "range", tree_string(ranges[frame->range]));
    tree_add(&map, "order", tree_string(orders[frame->order]));
    tree_add(&map, "mean", reals(tree, frame->mean, CHANNELS));
    tree_add(&map, "scale", reals(tree, frame->scale, CHANNELS));
    tree_add(&map, "fill", tree_int(frame->fill));
    return map;
}

static msgpack_object describe(struct tree *tree, const struct frame *frame)
{
    msgpack_object map = common_settings(tree, frame);
    tree_add(&map, "fit", tree_string(fits[frame->fit]));
    tree_add(&map, "width", tree_int(frame->size[0]));
    tree_add(&map, "height", tree_int(frame->size[1]));
    tree_add(&map, "model_width", tree_int(frame->model_size[0]));
    tree_add(&map, "model_height", tree_int(frame->model_size[1]));
    if (frame->fit == CROPS)
        return map;
    double scale[2], offset[2];
    for (int axis = 0; axis < 2; axis++) {
        scale[axis] = (double)frame->size[axis] / (double)frame->extent[axis];
        offset[axis] = (double)-frame->start[axis] * scale[axis];
    }
    tree_add(&map, "box_scale", reals(tree, scale, 2));
    tree_add(&map, "box_offset", reals(tree, offset, 2));
    return map;
}

static msgpack_object attributes(struct tree *tree, const struct frame *frame)
{
    const int64_t *start = frame->start, *extent = frame->extent, *whole = frame->model_size;
    const int64_t pads[] = {start[1], start[0], whole[1] - extent[1] - start[1],
                            whole[0] - extent[0] - start[0]};
    msgpack_object map = common_settings(tree, frame);
    tree_add(&map, "size", tree_ints(tree, (int64_t[]){extent[1], extent[0]}, 2));
    tree_add(&map, "pads", tree_ints(tree, pads, 4));
    tree_add(&map, "to", tree_int(dtype_to_onnx(frame->dtype)));
    tree_add(&map, "keepdims", tree_int(frame->has_batch));
    tree_add(&map, "channels_last", tree_int(frame->is_channels_last));
    return map;
}

static msgpack_object port(struct tree *tree, const char *name, enum dtype dtype,
                           msgpack_object shape)
{
    msgpack_object map = tree_map(tree, 3);
    tree_add(&map, "name", tree_string(name));
    tree_add(&map, "dtype", tree_string(dtype_name(dtype)));
    tree_add(&map, "shape", shape);
    return map;
}

static const char *boxes_name(struct model *model, const struct frame *frame)
{
    return arena_printf(&model->arena, "%s.boxes", frame->name);
}

static void add_ports(struct model *model, const struct frame *frame, msgpack_object *inputs)
{
    struct tree *tree = &model->tree;
    bool has_planes = frame->format <= I420;
    const int64_t dims[] = {has_planes ? frame->size[1] / 2 * 3 : frame->size[1], frame->size[0],
                            frame->format == YUYV ? 2 : CHANNELS};
    tree_push(inputs, port(tree, frame->name, DTYPE_U8, tree_ints(tree, dims, has_planes ? 2 : 3)));
    if (frame->fit != CROPS)
        return;
    msgpack_object shape = tree_array(tree, 2);
    tree_push(&shape, frame->batch);
    tree_push(&shape, tree_int(4));
    tree_push(inputs, port(tree, boxes_name(model, frame), DTYPE_F32, shape));
}

static msgpack_object preparation(struct model *model, const struct frame *frame,
                                  const char *prepared)
{
    struct tree *tree = &model->tree;
    const char *const inputs[] = {frame->name, boxes_name(model, frame)};
    msgpack_object node = tree_map(tree, 4);
    tree_add(&node, "op", tree_string("PrepareFrame"));
    tree_add(&node, "inputs", tree_strings(tree, inputs, frame->fit == CROPS ? 2 : 1));
    tree_add(&node, "outputs", tree_strings(tree, &prepared, 1));
    tree_add(&node, "attrs", attributes(tree, frame));
    return node;
}

static void redirect(const msgpack_object *name, const char *from, const char *to)
{
    if (string_is(name, from))
        *(msgpack_object *)name = tree_string(to);
}

static void add_node(struct model *model, const struct frame *frame)
{
    const char *prepared = arena_printf(&model->arena, "%s.prepared", frame->name);
    const msgpack_object *old = tree_get(&model->document, "nodes");
    const msgpack_object *outputs = tree_get(&model->document, "outputs");
    msgpack_object nodes = tree_array(&model->tree, tree_count(old) + 1);
    tree_push(&nodes, preparation(model, frame, prepared));
    struct arena scratch = {0};
    for (size_t i = 0; i < tree_count(old); i++) {
        object_list reads = node_reads(&scratch, tree_at(old, i));
        list_each (read, &reads)
            redirect(*read, frame->name, prepared);
        tree_push(&nodes, *tree_at(old, i));
    }
    arena_free(&scratch);
    for (size_t i = 0; i < tree_count(outputs); i++)
        redirect(tree_at(outputs, i), frame->name, prepared);
    tree_set(&model->tree, &model->document, "nodes", nodes);
}

static bool take_frame(struct model *model, const msgpack_object *input,
                       const msgpack_object *settings, msgpack_object *inputs, struct error *error)
{
    struct tree *tree = &model->tree;
    struct frame frame = {.name = tree_text(tree, input, "name")};
    if (!read_input(&frame, tree, input, error) || !read_settings(&frame, settings, error) ||
        !check_sizes(&frame, error))
        return fail_in(error, "the frame for '%.200s'", frame.name);
    place_picture(&frame);
    add_ports(model, &frame, inputs);
    add_node(model, &frame);
    tree_add(&model->frames, frame.name, describe(tree, &frame));
    return true;
}

// The place of the input that an entry of `frames` names, or the count of inputs.
static size_t place_of(struct tree *tree, const msgpack_object *inputs, const msgpack_object *key)
{
    const char *name = tree_to_string(tree, key);
    size_t place = 0;
    while (*name && place < tree_count(inputs) &&
           !string_is(map_get(tree_at(inputs, place), "name"), name))
        place++;
    return place;
}

// By the inputs' places; NULL for one that takes no frame.
static bool assign_settings(struct model *model, const msgpack_object *frames,
                            const msgpack_object **settings, struct error *error)
{
    enum { MOST_FRAMES = 64 };
    const msgpack_object *inputs = tree_get(&model->document, "inputs");
    if (frames->type != MSGPACK_OBJECT_MAP || frames->via.map.size > MOST_FRAMES)
        return fail(error, ERROR_BAD_REQUEST, "\"frames\" must map up to %d input names to maps",
                    MOST_FRAMES);
    for (uint32_t i = 0; i < frames->via.map.size; i++) {
        const msgpack_object_kv *entry = &frames->via.map.ptr[i];
        size_t place = place_of(&model->tree, inputs, &entry->key);
        if (place == tree_count(inputs))
            return fail(error, ERROR_BAD_REQUEST,
                        "a frame is given for '%.*s', which is not an input of the graph",
                        STRING_ARGS(&entry->key));
        if (settings[place])
            return fail(error, ERROR_BAD_REQUEST, "\"frames\" names the first input twice");
        settings[place] = &entry->val;
    }
    return true;
}

bool model_take_frames(struct model *model, const msgpack_object *frames, struct error *error)
{
    struct tree *tree = &model->tree;
    const msgpack_object *old = tree_get(&model->document, "inputs");
    const msgpack_object **settings =
        arena_new(&model->arena, const msgpack_object *, tree_count(old) + 1);
    if (!assign_settings(model, frames, settings, error))
        return false;
    if (!frames->via.map.size)
        return true;
    msgpack_object inputs = tree_array(tree, tree_count(old) + frames->via.map.size);
    model->frames = tree_map(tree, frames->via.map.size);
    model->document = tree_copy_map(tree, &model->document, 0);
    for (size_t i = 0; i < tree_count(old); i++) {
        if (!settings[i])
            tree_push(&inputs, *tree_at(old, i));
        else if (!take_frame(model, tree_at(old, i), settings[i], &inputs, error))
            return false;
    }
    tree_set(tree, &model->document, "inputs", inputs);
    return tree_check(tree, error);
}
