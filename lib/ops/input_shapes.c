#include "ops/input_shapes.h"

#include "base/table.h"
#include "ops/fields.h"
#include "proto/decode.h"

#include <inttypes.h>
#include <string.h>

enum { OPEN = -1 };

struct fixer {
    struct arena *arena;
    struct error *error;
    struct table inputs, extents; // by name; OPEN for a dimension that is given two sizes
};

// The name of a dimension, or NULL.
static const msgpack_object *dimension_name(const struct value *input, int axis)
{
    const msgpack_object *shape = map_get(input->input, "shape");
    if (!shape || !shape->via.array.size)
        return NULL;
    const msgpack_object *dimension = &shape->via.array.ptr[axis];
    return dimension->type == MSGPACK_OBJECT_STR && dimension->via.str.size ? dimension : NULL;
}

static bool read_declared(struct value *input, struct error *error)
{
    msgpack_object_array dimensions;
    input->shape.rank = OPEN;
    if (!map_get(input->input, "shape"))
        return true;
    if (!read_dimensions(input->input, &dimensions, error))
        return false;
    input->shape.rank = (int)dimensions.size;
    for (int axis = 0; axis < input->shape.rank; axis++) {
        int64_t *extent = &input->shape.dims[axis];
        if (dimensions.ptr[axis].type == MSGPACK_OBJECT_STR)
            *extent = OPEN;
        else if (!as_int(&dimensions.ptr[axis], extent) || *extent < OPEN)
            return fail(error, ERROR_INVALID_GRAPH, "dimension %d must be a size, a name or -1",
                        axis);
    }
    return true;
}

// Exporters give one name to axes that differ, so that is no fault; it only settles nothing.
static void note_extent(struct fixer *fixer, const struct value *input, int axis)
{
    const msgpack_object *name = dimension_name(input, axis);
    if (!name)
        return;
    const int64_t *extent = &input->shape.dims[axis];
    int64_t *noted = table_get(&fixer->extents, name->via.str.ptr, name->via.str.size);
    if (!noted)
        table_put(&fixer->extents, name->via.str.ptr, name->via.str.size,
                  arena_copy(fixer->arena, extent, sizeof *extent));
    else if (*noted != *extent)
        *noted = OPEN;
}

static bool apply_given(struct fixer *fixer, struct value *input, const msgpack_object *given)
{
    if (given->type != MSGPACK_OBJECT_ARRAY)
        return fail(fixer->error, ERROR_BAD_REQUEST, "its entry in 'shapes' must be a list");
    // ONNX Runtime checks no shape against a scalar's, and exporters write that for "unknown".
    if (input->shape.rank == OPEN || input->shape.rank == 0) {
        if (given->via.array.size > MAX_DOCUMENT_RANK)
            return fail(fixer->error, ERROR_UNSUPPORTED, "rank %u is not supported; the most is %d",
                        given->via.array.size, MAX_DOCUMENT_RANK);
        input->shape.rank = (int)given->via.array.size;
        for (int axis = 0; axis < input->shape.rank; axis++)
            input->shape.dims[axis] = OPEN;
    }
    if (given->via.array.size != (uint32_t)input->shape.rank)
        return fail(fixer->error, ERROR_INVALID_GRAPH, "it has rank %d, but the given shape has %u",
                    input->shape.rank, given->via.array.size);
    for (int axis = 0; axis < input->shape.rank; axis++) {
        int64_t extent, *declared = &input->shape.dims[axis];
        if (!as_int(&given->via.array.ptr[axis], &extent) || extent < 0)
            return fail(fixer->error, ERROR_BAD_REQUEST,
                        "dimension %d of the given shape must be a size", axis);
        if (*declared != OPEN && *declared != extent)
            return fail(fixer->error, ERROR_INVALID_GRAPH,
                        "dimension %d is fixed at %" PRId64 ", but the given shape has %" PRId64,
                        axis, *declared, extent);
        *declared = extent;
        note_extent(fixer, input, axis);
    }
    return true;
}

static bool apply_all_given(struct fixer *fixer, const msgpack_object *shapes)
{
    if (shapes->type != MSGPACK_OBJECT_MAP)
        return fail(fixer->error, ERROR_BAD_REQUEST, "'shapes' must map input names to dimensions");
    for (uint32_t i = 0; i < shapes->via.map.size; i++) {
        const msgpack_object_kv *entry = &shapes->via.map.ptr[i];
        struct value *input =
            table_get(&fixer->inputs, entry->key.via.str.ptr, entry->key.via.str.size);
        if (!input)
            return fail(fixer->error, ERROR_BAD_REQUEST,
                        "a shape is given for '%.*s', which is not an input of the graph",
                        STRING_ARGS(&entry->key));
        if (!apply_given(fixer, input, &entry->val))
            return fail_in(fixer->error, "input '%.200s'", input->name);
    }
    return true;
}

static bool close_dimensions(struct fixer *fixer, struct value *input)
{
    static const char advice[] = "give the input's shape in 'shapes', or with --shape";
    if (input->shape.rank == OPEN)
        return fail(fixer->error, ERROR_INVALID_GRAPH, "it declares no shape; %s", advice);
    for (int axis = 0; axis < input->shape.rank; axis++) {
        if (input->shape.dims[axis] != OPEN)
            continue;
        const msgpack_object *name = dimension_name(input, axis);
        const int64_t *extent =
            name ? table_get(&fixer->extents, name->via.str.ptr, name->via.str.size) : NULL;
        if (extent && *extent != OPEN) {
            input->shape.dims[axis] = *extent;
            continue;
        }
        input->port.open_axes |= 1U << axis;
        input->port.axis_names[axis] =
            name ? arena_string(fixer->arena, name->via.str.ptr, name->via.str.size) : NULL;
    }
    return true;
}

bool fix_input_shapes(struct arena *arena, const value_list *inputs, const msgpack_object *shapes,
                      name_list *open, struct error *error)
{
    struct fixer fixer = {arena, error, {.arena = arena}, {.arena = arena}};
    list_each (input, inputs) {
        if (!read_declared(*input, error))
            return fail_in(error, "input '%.200s'", (*input)->name);
        table_put(&fixer.inputs, (*input)->name, strlen((*input)->name), *input);
    }
    if (shapes && !apply_all_given(&fixer, shapes))
        return false;
    list_each (input, inputs)
        if (!close_dimensions(&fixer, *input)) {
            list_push(arena, open, (*input)->name);
            return fail_in(error, "input '%.200s'", (*input)->name);
        }
    return true;
}

bool has_open_inputs(const value_list *inputs)
{
    list_each (input, inputs)
        if ((*input)->port.open_axes)
            return true;
    return false;
}
