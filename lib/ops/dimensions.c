#include "ops/dimensions.h"

#include "base/instruction.h"
#include "base/text.h"
#include "base/util.h"
#include "graph/sizes/classes.h"
#include "graph/sizes/conditions.h"
#include "graph/sizes/data.h"
#include "ops/fields.h"
#include "ops/state.h"
#include "proto/decode.h"
#include "proto/tree.h"

#include <string.h>

enum { LARGEST_GUESS = 4096, MOST_NAMED_INPUTS = 4, SHORTEST_FRAME = 8 };

static bool is_open(const struct value *input, int axis)
{
    return input->port.open_axes >> axis & 1;
}

static bool has_name(const struct value *input, int axis, const char *name)
{
    const char *own = input->port.axis_names[axis];
    return own && name && strcmp(own, name) == 0;
}

static bool is_called_batch(const struct value *input, int axis)
{
    return input->port.axis_names[axis] && strcasestr(input->port.axis_names[axis], "batch");
}

// A merged decoder gives its caches through an If.
static bool any_grows_along(const value_list *outputs, const struct value *input, int axis)
{
    const struct operation *seen = NULL;
    list_each (output, outputs) {
        const struct operation *producer = (*output)->producer;
        if (growing_axis(input, *output) == axis)
            return true;
        if (!producer || producer == seen || !find_subgraph(producer, "then_branch"))
            continue;
        seen = producer;
        list_each (arm, &producer->subgraphs)
            if (any_grows_along(&arm->outputs, input, axis))
                return true;
    }
    return false;
}

static bool grows_along(const struct document *document, const struct value *input, int axis)
{
    return any_grows_along(&document->outputs, input, axis);
}

// The keys of an encoder do not grow, but are as empty at the first call as those that do.
static bool is_like_a_cache(const struct document *document, const struct value *input, int axis)
{
    list_each (other, &document->inputs)
        if ((*other)->shape.rank == input->shape.rank && input->shape.rank == 4 &&
            grows_along(document, *other, axis))
            return true;
    return false;
}

// A decoder's new tokens are its first input.
static bool is_context(const struct document *document, const struct value *input, int axis)
{
    const struct value *first = document->inputs.items[0];
    for (int i = 0; i < first->shape.rank; i++)
        if (input == first || has_name(first, i, input->port.axis_names[axis]))
            return false;
    list_each (other, &document->inputs)
        for (int i = 0; i < (*other)->shape.rank; i++)
            if (is_open(*other, i) && grows_along(document, *other, i))
                return true;
    return false;
}

// Whether an STFT, or convolutions along one axis, take many elements to a frame.
static bool makes_frames(const struct document *document)
{
    int64_t frame = 1, stride;
    list_each (operation, &document->operations) {
        if (strcmp((*operation)->origin.op, "STFT") == 0)
            return true;
        const msgpack_object *strides = map_get((*operation)->attributes, "strides");
        if (strcmp((*operation)->origin.op, "Conv") == 0 && strides &&
            strides->type == MSGPACK_OBJECT_ARRAY && strides->via.array.size == 1 &&
            as_int(strides->via.array.ptr, &stride) && stride > 0)
            frame = saturating_mul(frame, stride);
    }
    return frame >= SHORTEST_FRAME;
}

// A first input of floats, in mono or stereo.
static bool is_sound(const struct document *document, const struct value *input, int axis)
{
    enum dtype dtype;
    int rank = input->shape.rank, channels = 3 - axis;
    bool is_time = rank == 3
                       ? axis > 0 && !is_open(input, channels) && input->shape.dims[channels] <= 2
                       : rank < 3 && axis == rank - 1;
    return input == document->inputs.items[0] && is_time &&
           read_dtype(input->input, &dtype, &(struct error){0}) && dtype_is_float(dtype) &&
           makes_frames(document);
}

static enum dimension_role role_of(const struct document *document, const struct value *input,
                                   int axis)
{
    if (grows_along(document, input, axis))
        return ROLE_CACHE;
    bool has_named_batch = false;
    for (int other = 0; other < input->shape.rank; other++)
        has_named_batch |= is_called_batch(input, other);
    bool has_sides = input->shape.rank == 4 && __builtin_popcount(input->port.open_axes >> 1) > 1;
    if (has_named_batch ? is_called_batch(input, axis) : axis == 0 && input->shape.rank > 1)
        return has_sides ? ROLE_IMAGES : ROLE_BATCH;
    if (is_context(document, input, axis))
        return is_like_a_cache(document, input, axis) ? ROLE_CACHE : ROLE_CONTEXT;
    if (is_sound(document, input, axis))
        return ROLE_SAMPLES;
    return has_sides ? ROLE_SIDE : ROLE_LENGTH;
}

// The first open axis of that name on an earlier input. Exporters give one name to a height and a
// width, so an input's own axes do not count.
static const struct value *namesake(const struct document *document, const struct value *input,
                                    int axis, int *its_axis)
{
    for (struct value **other = document->inputs.items; *other != input; other++)
        for (int i = 0; i < (*other)->shape.rank; i++) {
            *its_axis = (axis + i) % (*other)->shape.rank;
            if (is_open(*other, *its_axis) &&
                has_name(*other, *its_axis, input->port.axis_names[axis]))
                return *other;
        }
    return NULL;
}

static bool apply_example(struct value *input, const msgpack_object *given, struct error *error)
{
    if (given->type != MSGPACK_OBJECT_ARRAY || (int)given->via.array.size != input->shape.rank)
        return fail(error, ERROR_BAD_REQUEST, "its shape must be a list of %d sizes",
                    input->shape.rank);
    for (int axis = 0; axis < input->shape.rank; axis++) {
        int64_t extent;
        if (!as_int(&given->via.array.ptr[axis], &extent) || extent < 0)
            return fail(error, ERROR_BAD_REQUEST, "dimension %d must be a size", axis);
        if (!is_open(input, axis) && extent != input->shape.dims[axis])
            return fail(error, ERROR_BAD_REQUEST, "dimension %d is fixed at %lld, not %lld", axis,
                        (long long)input->shape.dims[axis], (long long)extent);
        input->shape.dims[axis] = extent;
    }
    return true;
}

static bool apply_examples(const struct document *document, const msgpack_object *example,
                           struct error *error)
{
    if (example->type != MSGPACK_OBJECT_MAP)
        return fail(error, ERROR_BAD_REQUEST, "'example' must map input names to dimensions");
    for (uint32_t i = 0; i < example->via.map.size; i++) {
        const msgpack_object_kv *entry = &example->via.map.ptr[i];
        if (string_is(&entry->key, MEASURED_KEY))
            continue;
        struct value *input = NULL;
        list_each (candidate, &document->inputs)
            input = string_is(&entry->key, (*candidate)->name) ? *candidate : input;
        if (!input)
            return fail(error, ERROR_BAD_REQUEST,
                        "an example is given for '%.*s', which is not an input of the graph",
                        STRING_ARGS(&entry->key));
        if (!apply_example(input, &entry->val, error))
            return fail_in(error, "input '%.200s'", input->name);
    }
    return true;
}

static int64_t guess_size(const struct document *document, const struct value *input, int axis)
{
    if (input->port.is_state && input->port.append_axis == axis)
        return 0;
    list_each (other, &document->inputs)
        for (int i = 0; *other != input && i < (*other)->shape.rank; i++)
            if (has_name(*other, i, input->port.axis_names[axis]) && (*other)->shape.dims[i] >= 0)
                return (*other)->shape.dims[i];
    enum dimension_role role = role_of(document, input, axis);
    return role == ROLE_BATCH || input->port.is_state ? 1 : ordinary_size(role);
}

bool read_example(const struct document *document, const msgpack_object *example,
                  struct error *error)
{
    if (example && !apply_examples(document, example, error))
        return false;
    list_each (input, &document->inputs)
        for (int axis = 0; axis < (*input)->shape.rank; axis++)
            if ((*input)->shape.dims[axis] < 0)
                (*input)->shape.dims[axis] = guess_size(document, *input, axis);
    return true;
}

// For people: the model's name for it, unless that is none or does not tell it from a neighbour.
static const char *dimension_label(struct arena *arena, const struct value *input, int axis)
{
    bool is_plain = input->port.axis_names[axis];
    for (int other = 0; other < input->shape.rank; other++)
        is_plain &= other == axis || !has_name(input, other, input->port.axis_names[axis]);
    if (!is_plain)
        return arena_printf(arena, "%.60s[%d]", input->name, axis);
    const char *name = input->port.axis_names[axis];
    return arena_printf(arena, strpbrk(name, " +-*/") ? "'%.60s'" : "%.60s", name);
}

static void open_dimension(struct sizes *sizes, const struct document *document, int number,
                           int axis)
{
    struct value *input = document->inputs.items[number];
    int64_t example = input->shape.dims[axis];
    struct dimension dimension = {number,
                                  axis,
                                  dimension_label(sizes->arena, input, axis),
                                  role_of(document, input, axis),
                                  example,
                                  .typical = 1};
    struct size size = (input->symbols[axis] = add_dimension(sizes, dimension))->self;
    int its_axis;
    const struct value *first = namesake(document, input, axis, &its_axis);
    if (first && first->shape.dims[its_axis] == example)
        decide_equal(size, symbol_size(first->symbols[its_axis]));
    else if (is_special_size(dimension.role, example))
        decide_value(size);
    start_again(sizes);
}

struct sizes *open_dimensions(struct arena *arena, const struct document *document)
{
    struct sizes *sizes = sizes_new(arena);
    for (int number = 0; number < document->inputs.count; number++)
        for (int axis = 0; axis < document->inputs.items[number]->shape.rank; axis++)
            if (is_open(document->inputs.items[number], axis))
                open_dimension(sizes, document, number, axis);
    return sizes->symbols.count ? sizes : NULL;
}

void read_measured(struct graph *graph, const msgpack_object *example)
{
    const msgpack_object *pairs = map_get(example, MEASURED_KEY);
    for (size_t i = 0; i + 1 < tree_count(pairs); i += 2) {
        if (!graph->sizes)
            graph->sizes = sizes_new(graph->arena);
        measure_datum(graph->sizes, tree_to_int(tree_at(pairs, i), -1),
                      tree_to_int(tree_at(pairs, i + 1), 0));
    }
}

struct extents input_extents(const struct value *input)
{
    struct extents extents = extents_of(&input->shape);
    for (int axis = 0; axis < extents.rank; axis++)
        if (is_open(input, axis))
            extents.dims[axis] = symbol_size(input->symbols[axis]);
    return extents;
}

// The value nearest its example at which the size is zero, or 0.
static int64_t nearest_root(struct size size, const struct symbol *symbol)
{
    int64_t *point = example_point(size.open->sizes), *value = &point[symbol->number];
    for (int64_t distance = 1; distance < LARGEST_GUESS; distance++)
        for (*value = symbol->example - distance; *value <= symbol->example + distance;
             *value += 2 * distance)
            if (*value > 0 && size_at(size, point) == 0)
                return *value;
    return 0;
}

static void set_dimension(const struct document *document, const struct symbol *symbol,
                          int64_t value)
{
    list_each (input, &document->inputs)
        for (int axis = 0; axis < (*input)->shape.rank; axis++)
            if (is_open(*input, axis) &&
                ((*input)->symbols[axis] == symbol ||
                 size_is(symbol_size((*input)->symbols[axis]), symbol->self)))
                (*input)->shape.dims[axis] = value;
}

// Growing a dimension is the likelier to leave all else as it is.
bool mend_example(const struct document *document, struct size difference)
{
    const struct symbol *best = NULL;
    int64_t best_value = 0;
    list_each (symbol, &difference.open->sizes->symbols) {
        if ((*symbol)->kind != SYMBOL_DIMENSION || !size_holds(difference, *symbol))
            continue;
        int64_t value = nearest_root(difference, *symbol);
        if (value > best_value) {
            best = *symbol;
            best_value = value;
        }
    }
    if (best)
        set_dimension(document, best, best_value);
    return best;
}

static void mark_inputs(struct table *reached, const struct operation *operation)
{
    list_each (input, &operation->inputs)
        if (*input)
            table_put(reached, input, sizeof *input, reached);
    list_each (capture, &operation->captures)
        table_put(reached, capture, sizeof *capture, reached);
}

static struct table values_before(struct arena *arena, const struct document *document,
                                  const struct operation *last)
{
    struct table reached = {.arena = arena};
    mark_inputs(&reached, last);
    for (int i = document->operations.count - 1; i >= 0; i--)
        list_each (output, &document->operations.items[i]->outputs)
            if (*output && table_get(&reached, output, sizeof *output))
                mark_inputs(&reached, document->operations.items[i]);
    return reached;
}

const char *describe_example(struct arena *arena, const struct document *document,
                             const struct operation *operation)
{
    struct table reached =
        operation ? values_before(arena, document, operation) : (struct table){0};
    struct text text = {.arena = arena};
    int count = 0;
    list_each (input, &document->inputs)
        if ((*input)->port.open_axes && (!operation || table_get(&reached, input, sizeof *input)) &&
            count++ < MOST_NAMED_INPUTS)
            text_printf(&text, "%s'%.100s' of %s", text.length ? ", " : "", (*input)->name,
                        shape_text(&(*input)->shape).string);
    if (count > MOST_NAMED_INPUTS)
        text_printf(&text, " and %d more", count - MOST_NAMED_INPUTS);
    return text_string(&text);
}
