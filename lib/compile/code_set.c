#include "compile/code_set.h"

struct code_set code_set_for(struct arena *arena, const struct target *target)
{
    return (struct code_set){
        .arena = arena, .identity = target_identity(target), .by_source = {.arena = arena}};
}

// The build options follow from the target, and the group size is in the source.
static struct code *intern(struct code_set *set, const struct plan_program *program)
{
    struct digest source = digest_of_text(program->source);
    struct code *code = table_get(&set->by_source, source.hex, sizeof source.hex);
    if (code)
        return code;
    const char *key =
        arena_printf(set->arena, "%d %s %s", GENERATOR_VERSION, set->identity.hex, source.hex);
    code = arena_new(set->arena, struct code, 1);
    code->program = (struct plan_program){arena_printf(set->arena, "%s", program->name),
                                          arena_printf(set->arena, "%s", program->source),
                                          program->group_size, program->bodies};
    code->entry = arena_printf(set->arena, "%.40s_%.16s", program->name, source.hex);
    code->key = digest_of_text(key);
    table_put(&set->by_source, source.hex, sizeof source.hex, code);
    list_push(set->arena, &set->all, code);
    return code;
}

struct code **code_set_add(struct code_set *set, const struct plan *plan)
{
    struct code **codes = arena_new(set->arena, struct code *, (size_t)plan->programs.count);
    for (int i = 0; i < plan->programs.count; i++)
        codes[i] = intern(set, &plan->programs.items[i]);
    return codes;
}

void code_set_look_up(struct code_set *set, struct cache *cache)
{
    list_each (code, &set->all)
        if (!(*code)->binary && !(*code)->refusal)
            (*code)->binary = cache_find_kernel(cache, &(*code)->key);
}

void code_set_inherit(struct code_set *set, const struct code_set *earlier)
{
    list_each (code, &earlier->all) {
        struct digest source = digest_of_text((*code)->program.source);
        struct code *same = table_get(&set->by_source, source.hex, sizeof source.hex);
        if (same)
            *same = **code;
    }
}

const struct code *code_set_refused(const struct code_set *set)
{
    list_each (code, &set->all)
        if ((*code)->refusal)
            return *code;
    return NULL;
}

code_list code_set_missing(const struct code_set *set)
{
    code_list missing = {0};
    list_each (code, &set->all)
        if (!(*code)->binary && !(*code)->refusal)
            list_push(set->arena, &missing, *code);
    return missing;
}

struct cached_plan code_set_record(const struct code_set *set, const struct plan *plan,
                                   const struct target *target)
{
    struct cached_plan record = {.hardware = target_hardware(target),
                                 .device = target->name,
                                 .driver = target->driver,
                                 .kernels = plan->kernels,
                                 .launches = plan->launches.count,
                                 .schedules = ""};
    list_each (code, &set->all)
        if ((*code)->binary)
            list_push(set->arena, &record.code,
                      (struct cached_kernel){(*code)->key, (*code)->binary});
    return record;
}
