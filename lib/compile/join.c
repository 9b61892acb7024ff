#include "compile/join.h"

#include "base/text.h"

#include <string.h>

// Intel's compiler holds every later kernel of a program to the subgroup size that one requires,
// and those then spill. So such kernels come last.
const char *join_sources(struct arena *arena, struct code *const *codes, int count)
{
    struct text text = {.arena = arena};
    for (int last = 0; last <= 1; last++) {
        for (int i = 0; i < count; i++) {
            const struct plan_program *program = &codes[i]->program;
            if ((strstr(program->source, "intel_reqd_sub_group_size") != NULL) == last)
                text_printf(&text, "#define %s %s\n%s#undef %s\n", program->name, codes[i]->entry,
                            program->source, program->name);
        }
    }
    return text_string(&text);
}
