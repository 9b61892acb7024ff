// The sizes that an open model's plans are made for: as a request gives them, and as the cache
// remembers them.
#pragma once

#include "cache/cache.h"
#include "compile/coverage.h"

// With room for so many inputs.
msgpack_object *example_new(struct arena *arena, int room);
// Copies the name.
void example_add(struct arena *arena, msgpack_object *example, const char *name,
                 const struct shape *shape);

// Whether the example gives every open input a shape, and the plan takes them.
bool example_is_accepted(struct arena *arena, const struct plan *plan,
                         const msgpack_object *example);
// The same, and if so it gives the plan those sizes.
bool example_resize(struct arena *arena, struct plan *plan, const msgpack_object *example);
// The shapes that the plan's inputs have now.
const msgpack_object *example_of_plan(struct arena *arena, const struct plan *plan);

// One line, without the names, which are those of the open inputs. Empty for NULL, or for no names.
const char *example_text(struct arena *arena, const name_list *inputs,
                         const msgpack_object *example);
// The remembered examples that are worth trying for a wanted one, the likeliest first.
example_list examples_near(struct arena *arena, const name_list *inputs,
                           const cached_examples *remembered, const msgpack_object *wanted);
