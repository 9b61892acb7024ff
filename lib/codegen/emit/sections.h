// The parts of a kernel's source, which grow side by side and are joined in this order.
#pragma once

#include "base/table.h"
#include "base/text.h"

struct sections {
    struct text macros, helpers, functions, skeletons;
    struct table declared; // helpers and types, by name
};

struct sections sections_in(struct arena *arena);
void sections_define(struct sections *sections, const char *name, const char *text);
// Adds text to the helpers, unless that has been done under this name.
bool sections_declare(struct sections *sections, const char *name, const char *text);
void sections_join(const struct sections *sections, struct text *text);
