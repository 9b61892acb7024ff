#include "codegen/emit/sections.h"

#include <string.h>

struct sections sections_in(struct arena *arena)
{
    struct text empty = {.arena = arena};
    return (struct sections){empty, empty, empty, empty, {.arena = arena}};
}

void sections_define(struct sections *sections, const char *name, const char *text)
{
    text_printf(&sections->macros, "#define %s %s\n", name, text);
}

bool sections_declare(struct sections *sections, const char *name, const char *text)
{
    if (table_get(&sections->declared, name, strlen(name)))
        return false;
    table_put(&sections->declared, name, strlen(name), sections);
    text_append(&sections->helpers, text);
    return true;
}

void sections_join(const struct sections *sections, struct text *text)
{
    text_printf(text, "%s\n%s%s%s", text_string(&sections->macros), text_string(&sections->helpers),
                text_string(&sections->functions), text_string(&sections->skeletons));
}
