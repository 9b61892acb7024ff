#include "codegen/emit/branches.h"

#include "codegen/emit/open_sizes.h"
#include "codegen/emit/values.h"

#include <inttypes.h>

// The coordinates [start, start + extent) of one axis.
struct span {
    struct size start, extent;
};

static bool position_is_vector(const struct emitter *emitter, const struct node *node,
                               const struct position *position)
{
    for (int axis = 0; axis < node->shape.rank; axis++)
        if (index_is_vector(emitter, position->at[axis]))
            return true;
    return false;
}

static bool always_inside(const struct index *index, struct span span)
{
    return size_at_most(span.start, index->min) &&
           size_below(index->max, size_add(span.start, span.extent));
}

static bool never_inside(const struct index *index, struct span span)
{
    return size_below(index->max, span.start) ||
           size_at_most(size_add(span.start, span.extent), index->min);
}

// Whether a vector's lanes are all inside the span or all outside it.
static bool lanes_agree(struct emitter *emitter, const struct index *index, struct span span)
{
    if (!index_is_vector(emitter, index) || always_inside(index, span) || never_inside(index, span))
        return true;
    const struct index *first = NULL;
    struct size step;
    int64_t width = emitter->width;
    return index_split_lane(emitter->indices, index, &first, &step) && size_is(step, 1) &&
           size_divides(width, span.extent, NULL) &&
           index_alignment(index_offset(emitter->indices, first, size_sub(0, span.start))) %
                   width ==
               0;
}

// The index from the span's start. Unless it is always inside, this adds to the test, and the
// result is a variable whose range holds only where the test passes.
static const struct index *narrow(struct emitter *emitter, const struct index *index,
                                  struct span span, struct text *test)
{
    const struct index *shifted = index_offset(emitter->indices, index, size_sub(0, span.start));
    if (always_inside(index, span))
        return shifted;
    bool is_vector = index_is_vector(emitter, index);
    int width = expression_width(emitter, is_vector);
    if (is_vector)
        shifted = index_add(emitter->indices, shifted, -1, emitter->lane);
    const char *name = emit_name(emitter, "k");
    emit_line(emitter, "int %s = (%s) / %d;", name, index_text(emitter, shifted), width);
    text_printf(test, "%s(uint)%s < %s", test->length ? " && " : "", name,
                size_source(emitter->writer, size_div(span.extent, width)));
    const struct index *inside =
        index_variable(emitter->indices, name, size_div(span.extent, width), index->tags);
    return is_vector ? index_add(emitter->indices, emitter->lane, width, inside) : inside;
}

static void assign_and_close(struct emitter *emitter, struct expression result,
                             const struct node *source, const struct position *position)
{
    struct expression value = emit_value(emitter, source, position);
    emit_line(emitter, "%s = %s;", result.text,
              expression_as(emitter, value, source->dtype, result.is_vector));
    emit_close(emitter);
}

static void assign_if(struct emitter *emitter, struct expression result, const struct text *test,
                      const struct node *source, const struct position *position)
{
    emit_open(emitter, "if (%s)", test->length ? text_string(test) : "true");
    assign_and_close(emitter, result, source, position);
}

static struct span padded_span(const struct node *node, int axis)
{
    return (struct span){node->pad_before[axis], node->inputs[0]->shape.dims[axis]};
}

struct expression emit_pad(struct emitter *emitter, const struct node *node,
                           const struct position *position)
{
    for (int axis = 0; axis < node->shape.rank; axis++)
        if (never_inside(position->at[axis], padded_span(node, axis)))
            return emit_value(emitter, node->inputs[1], position);
    for (int axis = 0; axis < node->shape.rank; axis++)
        if (!lanes_agree(emitter, position->at[axis], padded_span(node, axis)))
            return emit_lane_by_lane(emitter, emit_pad, node, position);
    struct text test = {.arena = emitter->writer->arena};
    struct position source = {{0}};
    for (int axis = 0; axis < node->shape.rank; axis++)
        source.at[axis] = narrow(emitter, position->at[axis], padded_span(node, axis), &test);
    if (!test.length)
        return emit_value(emitter, node->inputs[0], &source);
    struct expression result =
        emit_variable(emitter, node->dtype, position_is_vector(emitter, node, position),
                      emit_value(emitter, node->inputs[1], position).text);
    assign_if(emitter, result, &test, node->inputs[0], &source);
    return result;
}

static struct span next_part(const struct node *node, int part, struct span before)
{
    return (struct span){size_add(before.start, before.extent),
                         node->inputs[part]->shape.dims[node->concat_axis]};
}

// NVIDIA waits for one conditional load before it starts the other, and a chain has too few warps
// to hide that. Given an `else`, its compiler chooses between two addresses and loads once.
static bool takes_else(const struct emitter *emitter, const struct node *node,
                       const struct index *index)
{
    struct span first = next_part(node, 0, (struct span){0});
    return emitter->writer->target->chains && node->input_count == 2 &&
           !never_inside(index, first) && !never_inside(index, next_part(node, 1, first));
}

static struct expression emit_either(struct emitter *emitter, const struct node *node,
                                     const struct position *position, struct expression result)
{
    const struct index *index = position->at[node->concat_axis];
    struct position sources[2] = {*position, *position};
    struct text tests[2] = {{.arena = emitter->writer->arena}, {.arena = emitter->writer->arena}};
    struct span span = {0};
    for (int part = 0; part < 2; part++) {
        span = next_part(node, part, span);
        sources[part].at[node->concat_axis] = narrow(emitter, index, span, &tests[part]);
    }
    assign_if(emitter, result, &tests[0], node->inputs[0], &sources[0]);
    emit_open(emitter, "else");
    assign_and_close(emitter, result, node->inputs[1], &sources[1]);
    return result;
}

// Sets the result from whichever of so many parts has the position. `span` is that of the part
// before them, and the last one's is returned.
static struct span assign_part(struct emitter *emitter, const struct node *node,
                               const struct position *position, struct expression result, int first,
                               int count, struct span span)
{
    enum { MOST_TESTS_IN_TURN = 3 };
    const struct index *index = position->at[node->concat_axis];
    if (count > MOST_TESTS_IN_TURN && emitter->writer->target->kind == TARGET_CPU) {
        struct span middle = span;
        for (int part = first; part <= first + count / 2; part++)
            middle = next_part(node, part, middle);
        const struct index *lowest = index_is_vector(emitter, index)
                                         ? index_add(emitter->indices, index, -1, emitter->lane)
                                         : index;
        emit_open(emitter, "if (%s < %s)", index_text(emitter, lowest),
                  size_source(emitter->writer, middle.start));
        span = assign_part(emitter, node, position, result, first, count / 2, span);
        emit_close(emitter);
        emit_open(emitter, "else");
        span = assign_part(emitter, node, position, result, first + count / 2, count - count / 2,
                           span);
        emit_close(emitter);
        return span;
    }
    struct position source = *position;
    for (int part = first; part < first + count; part++) {
        span = next_part(node, part, span);
        if (never_inside(index, span))
            continue;
        struct text test = {.arena = emitter->writer->arena};
        source.at[node->concat_axis] = narrow(emitter, index, span, &test);
        assign_if(emitter, result, &test, node->inputs[part], &source);
    }
    return span;
}

struct expression emit_concat(struct emitter *emitter, const struct node *node,
                              const struct position *position)
{
    const struct index *index = position->at[node->concat_axis];
    struct position source = *position;
    struct span span = {0};
    for (int part = 0; part < node->input_count; part++) {
        span = next_part(node, part, span);
        if (!lanes_agree(emitter, index, span))
            return emit_lane_by_lane(emitter, emit_concat, node, position);
        if (always_inside(index, span)) {
            source.at[node->concat_axis] =
                index_offset(emitter->indices, index, size_sub(0, span.start));
            return emit_value(emitter, node->inputs[part], &source);
        }
    }
    struct expression result =
        emit_variable(emitter, node->dtype, position_is_vector(emitter, node, position), "0");
    if (takes_else(emitter, node, index))
        return emit_either(emitter, node, position, result);
    assign_part(emitter, node, position, result, 0, node->input_count, (struct span){0});
    return result;
}

// Found on a copy of the emitter, whose statements are thrown away.
static bool indices_differ_by_lane(const struct emitter *emitter, const struct node *node,
                                   const struct position *position)
{
    struct emitter trial = *emitter;
    trial.text = (struct text){.arena = emitter->writer->arena};
    for (int i = 1; i < node->input_count; i++)
        if (emit_value(&trial, node->inputs[i], position).is_vector)
            return true;
    return false;
}

struct expression emit_gather(struct emitter *emitter, const struct node *node,
                              const struct position *position)
{
    bool is_vector = position_is_vector(emitter, node, position);
    if (is_vector && indices_differ_by_lane(emitter, node, position))
        return emit_lane_by_lane(emitter, emit_gather, node, position);
    const struct node *data = node->inputs[0];
    struct text test = {.arena = emitter->writer->arena};
    struct position source = {{0}};
    for (int axis = 0, next = 1; axis < data->shape.rank; axis++) {
        struct size extent = data->shape.dims[axis];
        if (node->gather.from[axis] >= 0) {
            source.at[axis] = position->at[node->gather.from[axis]];
            continue;
        }
        const char *index = emit_value(emitter, node->inputs[next++], position).text;
        text_printf(&test, "%s%s >= 0 && %s < %s", test.length ? " && " : "", index, index,
                    size_source(emitter->writer, extent));
        source.at[axis] = emit_index(emitter, index, extent, emitter->loop_tags);
    }
    struct expression result = emit_variable(emitter, node->dtype, is_vector, "0");
    assign_if(emitter, result, &test, data, &source);
    return result;
}
