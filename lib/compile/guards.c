#include "compile/guards.h"

#include "base/table.h"
#include "base/util.h"
#include "executable/executable.h"

#include <string.h>

enum { MAX_GUARD_BYTES = GUARD_BYTES + TENSOR_ALIGNMENT };

static unsigned char byte_at(int64_t offset, int zone)
{
    return offset % 2 ? 0xff : (unsigned char)(0xff - zone % 16);
}

void guard_fill(void *buffer, int64_t offset, int64_t bytes, int zone)
{
    for (int64_t at = offset; at < offset + bytes; at++)
        ((unsigned char *)buffer)[at] = byte_at(at, zone);
}

bool guard_is_intact(const void *buffer, int64_t offset, int64_t bytes, int zone)
{
    for (int64_t at = offset; at < offset + bytes; at++)
        if (((const unsigned char *)buffer)[at] != byte_at(at, zone))
            return false;
    return true;
}

struct layout {
    struct arena *arena;
    struct table places; // from an extent to its new offset
    guard_list guards;
    int64_t end;
    int64_t zeroed_bytes; // at the start of the arena as it was
};

static void add_guard(struct layout *layout)
{
    int64_t end = round_up(layout->end, TENSOR_ALIGNMENT) + GUARD_BYTES;
    list_push(layout->arena, &layout->guards,
              (struct guard){layout->end, end - layout->end, .is_in_use = false});
    layout->end = end;
}

static int64_t place_of(struct layout *layout, int64_t offset, int64_t bytes)
{
    const int64_t extent[] = {offset, bytes};
    int64_t *place = table_get(&layout->places, extent, sizeof extent);
    if (!place) {
        place = arena_copy(layout->arena, &layout->end, sizeof layout->end);
        table_put(&layout->places, extent, sizeof extent, place);
        int64_t zeroed = min64(max64(layout->zeroed_bytes - offset, 0), bytes);
        if (zeroed < bytes)
            list_push(layout->arena, &layout->guards,
                      (struct guard){layout->end + zeroed, bytes - zeroed, .is_in_use = true});
        layout->end += bytes;
        add_guard(layout);
    }
    return *place;
}

guard_list guard_arena(struct arena *arena, struct plan *plan, bool separate)
{
    // An open plan's temporaries hold what runs at other sizes have left.
    struct layout layout = {.arena = arena,
                            .places = {.arena = arena},
                            .zeroed_bytes =
                                plan_is_open(plan) ? plan->counter_bytes : plan->arena_bytes};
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
    plan->counter_bytes = 0; // they have moved, and a new arena is zero
    return layout.guards;
}

// The ports have the first two.
static int zone_of(const guard_list *guards, const struct guard *guard)
{
    return 2 + (int)(guard - guards->items) % 14;
}

bool guards_fill(const guard_list *guards, struct buffer *buffer, struct error *error)
{
    bool ok = true;
    list_each (guard, guards) {
        struct arena scratch = {0};
        int64_t start = guard->offset % 2;
        char *fill = arena_alloc(&scratch, (size_t)(start + guard->bytes), 1);
        guard_fill(fill, start, guard->bytes, zone_of(guards, guard));
        ok = ok &&
             buffer_write(buffer, (size_t)guard->offset, fill + start, (size_t)guard->bytes, error);
        arena_free(&scratch);
    }
    return ok;
}

bool guards_check(const guard_list *guards, struct buffer *buffer, struct error *error)
{
    char found[MAX_GUARD_BYTES + 1];
    list_each (guard, guards) {
        int64_t start = guard->offset % 2;
        if (guard->is_in_use)
            continue;
        if (!buffer_read(buffer, (size_t)guard->offset, found + start, (size_t)guard->bytes, error))
            return false;
        if (!guard_is_intact(found, start, guard->bytes, zone_of(guards, guard)))
            return fail(error, ERROR_INTERNAL,
                        "a kernel wrote outside a temporary, into guard %d of %d",
                        (int)(guard - guards->items), guards->count);
    }
    return true;
}
