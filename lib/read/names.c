#include "read/names.h"

#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct names names_new(struct tree *tree, size_t room)
{
    return (struct names){tree_alloc(tree, room, sizeof(const char *)), 0};
}

void names_add(struct names *names, const char *name)
{
    if (names->items)
        names->items[names->count++] = name ? name : "";
}

struct names names_sorted(struct names names)
{
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, compare_names);
    return names;
}

bool names_have(const struct names *names, const char *name)
{
    name = name ? name : "";
    return names->count && bsearch(&name, names->items, names->count, sizeof name, compare_names);
}
