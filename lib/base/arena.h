// Memory that is freed all at once, and lists that grow inside it.
//
// Allocation never fails: out of memory, the process exits with EXIT_OUT_OF_MEMORY. That suits a
// compile helper, whose death is an error reply. The client library must not use arenas.
#pragma once

#include "base/error.h"

#include <stddef.h>

enum { EXIT_OUT_OF_MEMORY = 71 };

// Zero-initialise before use.
struct arena {
    struct arena_block *blocks;
    size_t total_bytes;
};

// Zeroed, and aligned for any type.
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_string(struct arena *arena, const char *bytes, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
char *arena_vprintf(struct arena *arena, const char *format, va_list args)
    __attribute__((format(printf, 2, 0)));
void arena_free(struct arena *arena);
_Noreturn void out_of_memory(void);

#define arena_new(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

// Zero-initialise before use. A push may move the items.
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        int count, capacity;                                                                       \
    }

void *list_grow(struct arena *arena, void *items, int count, int *capacity, size_t size);

#define list_push(arena, list, ...)                                                                \
    do {                                                                                           \
        __typeof__(*(list)->items) pushed_ = __VA_ARGS__;                                          \
        (list)->items =                                                                            \
            list_grow(arena, (list)->items, (list)->count, &(list)->capacity, sizeof pushed_);     \
        (list)->items[(list)->count++] = pushed_;                                                  \
    } while (0)

// Makes an empty list, with room for so many items.
#define list_reserve(arena, list, room)                                                            \
    (*(list) = (__typeof__(*(list))){arena_alloc(arena, (size_t)(room), sizeof *(list)->items), 0, \
                                     room})

// `item` points at each element in turn. The list must not grow meanwhile.
#define list_each(item, list)                                                                      \
    for (__typeof__(*(list)->items) *item = (list)->items;                                         \
         item && item < (list)->items + (list)->count; item++)
