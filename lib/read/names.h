// A set of names: add them all, sort, and then look. NULL counts as "".
#pragma once

#include "proto/tree.h"

struct names {
    const char **items;
    size_t count;
};

// With room for that many. It stays empty if the tree runs out of memory.
struct names names_new(struct tree *tree, size_t room);
// Borrows the name.
void names_add(struct names *names, const char *name);
struct names names_sorted(struct names names);
bool names_have(const struct names *names, const char *name);
