#include "compile/examples.h"

#include "base/text.h"
#include "proto/tree.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Each costs a planning. Pinned ones are all tried, since precompiling relies on them.
enum { MOST_UNPINNED = 6 };

static bool read_shape(const msgpack_object *given, struct shape *shape)
{
    return tree_to_shape(given, shape) && shape_count(shape) >= 0;
}

static bool fits_port(const struct plan_port *port, const struct shape *shape)
{
    for (int axis = 0; axis < port->shape.rank; axis++)
        if (!(port->open_axes >> axis & 1) && shape->dims[axis] != port->shape.dims[axis])
            return false;
    return shape->rank == port->shape.rank;
}

// A shape for each of the plan's inputs, or NULL where it does not accept them.
static const struct shape *accepted_shapes(struct arena *arena, const struct plan *plan,
                                           const msgpack_object *example)
{
    struct shape *shapes = arena_new(arena, struct shape, (size_t)plan->inputs.count + 1);
    uint32_t named = 0;
    for (int i = 0; i < plan->inputs.count; i++) {
        const struct plan_port *port = &plan->inputs.items[i];
        const msgpack_object *given = map_get(example, port->name);
        shapes[i] = port->shape;
        named += given != NULL;
        if (given ? !read_shape(given, &shapes[i]) || !fits_port(port, &shapes[i])
                  : port->open_axes != 0)
            return NULL;
    }
    return named == example->via.map.size && plan_accepts(plan, shapes) ? shapes : NULL;
}

bool example_is_accepted(struct arena *arena, const struct plan *plan,
                         const msgpack_object *example)
{
    return accepted_shapes(arena, plan, example);
}

bool example_resize(struct arena *arena, struct plan *plan, const msgpack_object *example)
{
    const struct shape *shapes = accepted_shapes(arena, plan, example);
    if (shapes)
        plan_resize(plan, shapes);
    return shapes;
}

msgpack_object *example_new(struct arena *arena, int room)
{
    msgpack_object *example = arena_new(arena, msgpack_object, 1);
    example->type = MSGPACK_OBJECT_MAP;
    example->via.map.ptr = arena_new(arena, msgpack_object_kv, (size_t)room + 1);
    return example;
}

void example_add(struct arena *arena, msgpack_object *example, const char *name,
                 const struct shape *shape)
{
    msgpack_object dims = {MSGPACK_OBJECT_ARRAY,
                           .via.array.ptr = arena_new(arena, msgpack_object, MAX_RANK)};
    for (int axis = 0; axis < shape->rank; axis++)
        tree_push(&dims, tree_int(shape->dims[axis]));
    tree_add(example, arena_string(arena, name, strlen(name)), dims);
}

const msgpack_object *example_of_plan(struct arena *arena, const struct plan *plan)
{
    msgpack_object *example = example_new(arena, plan->inputs.count);
    list_each (port, &plan->inputs)
        if (port->open_axes)
            example_add(arena, example, port->name, &port->shape);
    return example;
}

// As in "1x32;;1x3x0x64;", where the second is not given.
const char *example_text(struct arena *arena, const name_list *inputs,
                         const msgpack_object *example)
{
    struct text text = {.arena = arena};
    for (int i = 0; example && i < inputs->count; i++) {
        const msgpack_object *dims = map_get(example, inputs->items[i]);
        for (size_t axis = 0; axis < tree_count(dims); axis++)
            text_printf(&text, "%s%" PRId64, axis ? "x" : "", tree_to_int(tree_at(dims, axis), -1));
        text_append(&text, ";");
    }
    return text_string(&text);
}

static const msgpack_object *example_from_text(struct arena *arena, const name_list *inputs,
                                               const char *text)
{
    msgpack_object *example = example_new(arena, inputs->count);
    list_each (name, inputs) {
        struct shape shape = {0};
        for (char *end; *text && *text != ';' && shape.rank < MAX_RANK; text = end + (*end == 'x'))
            shape.dims[shape.rank++] = strtoll(text, &end, 10);
        if (shape.rank)
            example_add(arena, example, *name, &shape);
        text += *text == ';';
    }
    return example;
}

struct candidate {
    const msgpack_object *example;
    bool is_pinned;
    double distance;
};

static double distance_between(const name_list *inputs, const msgpack_object *a,
                               const msgpack_object *b)
{
    double distance = 0;
    list_each (name, inputs) {
        const msgpack_object *first = map_get(a, *name), *second = map_get(b, *name);
        for (size_t axis = 0; axis < tree_count(first) && axis < tree_count(second); axis++)
            distance += fabs(log(fmax(tree_to_number(tree_at(first, axis)), 0.25) /
                                 fmax(tree_to_number(tree_at(second, axis)), 0.25)));
    }
    return distance;
}

static int likelier_first(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    if (first->is_pinned != second->is_pinned)
        return first->is_pinned ? -1 : 1;
    return (first->distance > second->distance) - (first->distance < second->distance);
}

example_list examples_near(struct arena *arena, const name_list *inputs,
                           const cached_examples *remembered, const msgpack_object *wanted)
{
    LIST(struct candidate) candidates = {0};
    list_each (entry, remembered) {
        const msgpack_object *example =
            *entry->text ? example_from_text(arena, inputs, entry->text) : NULL;
        list_push(arena, &candidates,
                  (struct candidate){example, entry->is_pinned,
                                     distance_between(inputs, example, wanted)});
    }
    if (candidates.count)
        qsort(candidates.items, (size_t)candidates.count, sizeof *candidates.items, likelier_first);
    example_list examples = {0};
    int unpinned = 0;
    list_each (candidate, &candidates)
        if (candidate->is_pinned || unpinned++ < MOST_UNPINNED)
            list_push(arena, &examples, candidate->example);
    return examples;
}
