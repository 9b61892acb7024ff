#include "compile/guards.h"

#include "base/table.h"
#include "base/util.h"

#include <string.h>

enum { MAX_GUARD_BYTES = GUARD_BYTES + TENSOR_ALIGNMENT };

bool guard_is_intact(const void *bytes, size_t size)
{
    const unsigned char *byte = bytes;
    for (size_t i = 0; i < size; i++)
        if (byte[i] != GUARD_FILL)
            return false;
    return true;
}

struct layout {
    struct arena *arena;
    struct table places; // from an extent to its new offset
    guard_list guards;
    int64_t end;
};

static void add_guard(struct layout *layout)
{
    int64_t end = round_up(layout->end, TENSOR_ALIGNMENT) + GUARD_BYTES;
    list_push(layout->arena, &layout->guards, (struct guard){layout->end, end - layout->end});
    layout->end = end;
}

static int64_t place_of(struct layout *layout, int64_t offset, int64_t bytes)
{
    const int64_t extent[] = {offset, bytes};
    int64_t *place = table_get(&layout->places, extent, sizeof extent);
    if (!place) {
        place = arena_copy(layout->arena, &layout->end, sizeof layout->end);
        table_put(&layout->places, extent, sizeof extent, place);
        layout->end += bytes;
        add_guard(layout);
    }
    return *place;
}

guard_list guard_arena(struct arena *arena, struct plan *plan, bool separate)
{
    struct layout layout = {.arena = arena, .places = {.arena = arena}};
    const struct plan original = *plan;
    add_guard(&layout);
    memset(&plan->launches, 0, sizeof plan->launches);
    list_each (launch, &original.launches) {
        struct plan_launch moved = *launch;
        memset(&moved.arguments, 0, sizeof moved.arguments);
        list_each (argument, &launch->arguments) {
            struct plan_argument copy = *argument;
            if (copy.space == SPACE_ARENA)
                copy.offset = separate ? place_of(&layout, copy.offset, copy.bytes)
                                       : place_of(&layout, 0, original.arena_bytes) + copy.offset;
            list_push(arena, &moved.arguments, copy);
        }
        list_push(arena, &plan->launches, moved);
    }
    plan->arena_bytes = layout.end;
    return layout.guards;
}

bool guards_fill(const guard_list *guards, struct buffer *buffer, struct error *error)
{
    unsigned char fill[MAX_GUARD_BYTES];
    memset(fill, GUARD_FILL, sizeof fill);
    list_each (guard, guards)
        if (!buffer_write(buffer, (size_t)guard->offset, fill, (size_t)guard->bytes, error))
            return false;
    return true;
}

bool guards_check(const guard_list *guards, struct buffer *buffer, struct error *error)
{
    unsigned char found[MAX_GUARD_BYTES];
    list_each (guard, guards) {
        if (!buffer_read(buffer, (size_t)guard->offset, found, (size_t)guard->bytes, error))
            return false;
        if (!guard_is_intact(found, (size_t)guard->bytes))
            return fail(error, ERROR_INTERNAL,
                        "a kernel wrote outside a temporary, into guard %d of %d",
                        (int)(guard - guards->items), guards->count);
    }
    return true;
}
