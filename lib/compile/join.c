#include "compile/join.h"

#include "base/text.h"

const char *join_sources(struct arena *arena, struct code *const *codes, int count)
{
    struct text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "#define %s %s\n%s#undef %s\n", codes[i]->program.name, codes[i]->entry,
                    codes[i]->program.source, codes[i]->program.name);
    return text_string(&text);
}
