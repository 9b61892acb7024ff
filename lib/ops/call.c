#include "ops/call.h"

#include "graph/fold.h"
#include "graph/scalar.h"
#include "ops/fields.h"
#include "ops/size_values.h"
#include "proto/decode.h"

#include <stdlib.h>
#include <string.h>

// Past the last input where there is none of that name.
static int place_of_input(const struct call *call, const char *name)
{
    const struct parameter *parameter = find_parameter(&call->schema->inputs, name);
    return parameter ? (int)(parameter - call->schema->inputs.items) : call->inputs.count;
}

struct node *call_input(const struct call *call, const char *name)
{
    int place = place_of_input(call, name);
    return place < call->inputs.count ? call->inputs.items[place] : NULL;
}

const struct narrow_type *call_narrow_type(const struct call *call, const char *name)
{
    return call_input(call, name)
               ? call->operation->inputs.items[place_of_input(call, name)]->narrow
               : NULL;
}

const msgpack_object *call_attribute(const struct call *call, const char *name)
{
    return map_get(call->operation->attributes, name);
}

bool call_has(const struct call *call, const char *name)
{
    return call_attribute(call, name) || call_input(call, name);
}

bool call_wants_output(const struct call *call, int place)
{
    const value_list *outputs = &call->operation->outputs;
    return place < outputs->count && outputs->items[place] && outputs->items[place]->is_live;
}

bool call_is_constant(const struct call *call)
{
    list_each (capture, &call->operation->captures)
        if (!(*capture)->node->is_constant)
            return false;
    list_each (input, &call->inputs)
        if (*input && !(*input)->is_constant)
            return false;
    return true;
}

static const char *fallback_of(const struct call *call, const char *name)
{
    const struct parameter *parameter = find_parameter(&call->schema->attributes, name);
    return parameter ? parameter->fallback : NULL;
}

static union scalar element_of(const msgpack_object *object, enum dtype dtype)
{
    union scalar value = {0};
    if (object->type == MSGPACK_OBJECT_BOOLEAN)
        value.integer = object->via.boolean;
    else if (dtype == DTYPE_I64)
        as_int(object, &value.integer);
    else if (as_real(object, &value.real))
        value = scalar_cast(value, DTYPE_F64, DTYPE_F32); // as ONNX stores an attribute
    return value;
}

// The elements as int64 or float64.
static const void *read_elements(const struct call *call, const char *name, enum dtype dtype,
                                 int *count)
{
    struct node *input = call_input(call, name);
    if (input && !input->is_constant) {
        fix_sizes_of(call->graph, input);
        *count = 0;
        return NULL;
    }
    if (input) {
        const void *data = fold_value(call->graph, ir_cast(call->graph, input, dtype));
        *count = data ? (int)typical_count(input) : 0;
        return data;
    }
    const msgpack_object *items = call_attribute(call, name);
    *count = items ? 1 : 0;
    if (items && items->type == MSGPACK_OBJECT_ARRAY) {
        *count = (int)items->via.array.size;
        items = items->via.array.ptr;
    }
    void *data = arena_alloc(call->graph->arena, (size_t)*count, dtype_size(dtype));
    for (int i = 0; i < *count; i++)
        scalar_store(data, dtype, i, element_of(&items[i], dtype));
    return data;
}

struct ints call_ints(const struct call *call, const char *name)
{
    struct ints ints;
    ints.items = read_elements(call, name, DTYPE_I64, &ints.count);
    return ints;
}

struct reals call_reals(const struct call *call, const char *name)
{
    struct reals reals;
    reals.items = read_elements(call, name, DTYPE_F64, &reals.count);
    return reals;
}

static struct size_list read_sizes(const struct call *call, const char *name, enum size_kind kind)
{
    struct node *input = call_input(call, name);
    if (input && !input->is_constant) {
        const struct size *items = size_elements(call->graph, input, kind);
        return (struct size_list){items ? (int)typical_count(input) : 0, items};
    }
    struct ints ints = call_ints(call, name);
    struct size *items = arena_new(call->graph->arena, struct size, (size_t)ints.count);
    for (int i = 0; i < ints.count; i++)
        items[i] = SIZE(ints.items[i]);
    return (struct size_list){ints.count, items};
}

struct size_list call_sizes(const struct call *call, const char *name)
{
    return read_sizes(call, name, AS_EXTENTS);
}

struct size_list call_offsets(const struct call *call, const char *name)
{
    return read_sizes(call, name, AS_OFFSETS);
}

int64_t call_int(const struct call *call, const char *name)
{
    struct ints given = call_ints(call, name);
    const char *fallback = fallback_of(call, name);
    if (given.count)
        return given.items[0];
    return fallback ? strtoll(fallback, NULL, 10) : 0;
}

double call_real(const struct call *call, const char *name)
{
    struct reals given = call_reals(call, name);
    const char *fallback = fallback_of(call, name);
    if (given.count)
        return given.items[0];
    return fallback ? strtof(fallback, NULL) : 0;
}

bool call_choice_is(const struct call *call, const char *name, const char *choice)
{
    const msgpack_object *given = call_attribute(call, name);
    const char *fallback = fallback_of(call, name);
    return given ? string_is(given, choice) : fallback && strcmp(fallback, choice) == 0;
}

enum dtype call_dtype(const struct call *call, const char *name, enum dtype fallback)
{
    enum dtype dtype;
    return dtype_from_onnx(call_int(call, name), &dtype) ? dtype : fallback;
}

struct node *unsupported(struct call *call, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fail_with(call->graph->error, ERROR_UNSUPPORTED, format, args);
    va_end(args);
    return NULL;
}

bool check_scalar(struct call *call, const char *name)
{
    const struct node *x = call_input(call, name);
    return !x || decide_equal(node_count(x), 1) ||
           refuse(call->graph, "'%s' must be a scalar, not of shape %s", name, SHAPE_OF(x));
}

struct node *call_scalar(struct call *call, const char *name, struct node *absent)
{
    struct node *given = call_input(call, name);
    if (!given)
        return absent;
    return check_scalar(call, name) ? ir_reshape(call->graph, given, (struct extents){0}) : NULL;
}

bool check_least_rank(struct call *call, const struct node *x, int rank)
{
    return x->shape.rank >= rank ||
           refuse(call->graph, "an input of shape %s is given where the rank must be at least %d",
                  SHAPE_OF(x), rank);
}

bool check_operand_shape(struct call *call, const char *name, struct extents shape)
{
    const struct node *x = call_input(call, name);
    return !x || decide_same_shape(&x->shape, &shape) ||
           refuse(call->graph, "'%s' must have shape %s, not %s", name, extents_text(&shape).string,
                  SHAPE_OF(x));
}

bool resolve_axis(struct call *call, int64_t axis, int rank, int *resolved)
{
    if (axis < -rank || axis >= rank) {
        refuse(call->graph, "axis %" PRId64 " is out of range for rank %d", axis, rank);
        return false;
    }
    *resolved = (int)(axis < 0 ? axis + rank : axis);
    return true;
}

bool resolve_axes(struct call *call, struct ints axes, int rank, int *resolved, unsigned *bits)
{
    *bits = 0;
    for (int i = 0; i < axes.count; i++) {
        int axis;
        if (!resolve_axis(call, axes.items[i], rank, &axis))
            return false;
        if (*bits >> axis & 1)
            return refuse(call->graph, "axis %d is named twice", axis);
        *bits |= 1U << axis;
        if (resolved)
            resolved[i] = axis;
    }
    return true;
}

bool shape_from_sizes(struct call *call, struct size_list dims, struct extents *shape)
{
    *shape = (struct extents){0};
    if (dims.count > MAX_DOCUMENT_RANK)
        return unsupported(call, "rank %d, where the most is %d", dims.count, MAX_DOCUMENT_RANK);
    for (; shape->rank < dims.count; shape->rank++)
        shape->dims[shape->rank] = dims.items[shape->rank];
    return true;
}
