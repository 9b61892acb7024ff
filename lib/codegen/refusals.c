#include "codegen/refusals.h"

#include "codegen/planning.h"

#include <stdlib.h>
#include <string.h>

#define LINE "\nrefused\t"
#define GROUPS "groups over "
#define FUSION LINE "fusion\t\t"
#define CHAINS LINE "chains\t\t"

enum { WARP_ITEMS = 32, SHRINKING = 4, REASON_BYTES = 200 };

const char *refusals_among(const char *schedules)
{
    const char *first = schedules ? strstr(schedules, LINE) : NULL;
    return first ? first : "";
}

// Steps through the lines of one name. Each result is what is refused, which a tab ends.
static const char *next_for(const char *at, const char *name)
{
    size_t length = strlen(name);
    while (at && (at = strstr(at, LINE))) {
        at += strlen(LINE);
        if (strncmp(at, name, length) == 0 && at[length] == '\t')
            return at + length + 1;
    }
    return NULL;
}

bool refuses_schedule(const char *refusals, const char *problem, const char *schedule)
{
    size_t length = strlen(schedule);
    for (const char *at = refusals; (at = next_for(at, problem));)
        if (strncmp(at, schedule, length) == 0 && at[length] == '\t')
            return true;
    return false;
}

bool refuses_fusion(const char *refusals)
{
    return refusals && strstr(refusals, FUSION);
}

bool refuses_chains(const char *refusals)
{
    return refusals && strstr(refusals, CHAINS);
}

static int group_limit(const char *refusals, const char *name, int limit)
{
    for (const char *at = refusals; (at = next_for(at, name));) {
        bool is_limit = strncmp(at, GROUPS, strlen(GROUPS)) == 0;
        long items = is_limit ? strtol(at + strlen(GROUPS), NULL, 10) : 0;
        if (items > 0 && items < limit)
            limit = (int)items;
    }
    return limit;
}

const struct target *target_allowed(struct arena *arena, const char *refusals, const char *name,
                                    const struct target *target)
{
    int limit = group_limit(refusals, name, target->max_group_size);
    if (limit == target->max_group_size)
        return target;
    struct target *limited = arena_copy(arena, target, sizeof *target);
    limited->max_group_size = limit;
    // Inline PTX takes whole warps.
    if (limit < WARP_ITEMS && limited->ptx_version) {
        limited->ptx_version = 0;
        target_classify(limited);
    }
    return limited;
}

static int power_of_two_within(int most)
{
    int power = 1;
    while (power <= most / 2)
        power *= 2;
    return power;
}

// Smaller groups first where the driver has asked for them, and else another schedule. NULL if the
// launch has neither left.
static const char *line_for(struct arena *arena, const struct plan *plan,
                            const struct plan_launch *launch, int most_items)
{
    const char *before = plan->planning->options.refusals;
    const struct plan_program *program = &plan->programs.items[launch->program];
    if (program->bodies)
        return CHAINS;
    const struct plan_problem *problem =
        launch->problem >= 0 ? &plan->problems.items[launch->problem] : NULL;
    const char *name = problem ? problem->key : program->name;
    int items = power_of_two_within(most_items ? most_items : program->group_size / SHRINKING);
    bool can_shrink = items < group_limit(before, name, program->group_size);
    if (problem && !(most_items && can_shrink) &&
        !refuses_schedule(before, name, problem->schedule))
        return arena_printf(arena, LINE "%s\t%s\t", name, problem->schedule);
    return can_shrink ? arena_printf(arena, LINE "%s\t" GROUPS "%d\t", name, items) : NULL;
}

static const char *with_reason(struct arena *arena, const char *before, const char *line,
                               const char *why)
{
    char *reason = arena_printf(arena, "%.*s", REASON_BYTES, why);
    for (char *at = reason; (at = strpbrk(at, "\t\n"));)
        *at = ' ';
    return arena_printf(arena, "%s%s%s", before, line, reason);
}

static const char *take_field(struct arena *arena, const char **at)
{
    size_t length = strcspn(*at, "\t\n");
    const char *field = arena_string(arena, *at, length);
    *at += length + ((*at)[length] == '\t');
    return field;
}

refusal_list refusals_listed(struct arena *arena, const char *refusals)
{
    refusal_list all = {0};
    for (const char *at = refusals; at && (at = strstr(at, LINE));) {
        struct refusal refusal;
        at += strlen(LINE);
        refusal.name = take_field(arena, &at);
        refusal.choice = take_field(arena, &at);
        refusal.reason = take_field(arena, &at);
        list_push(arena, &all, refusal);
    }
    return all;
}

bool refusals_add(struct arena *arena, const char **refusals, const struct plan *plan, int program,
                  int most_items, const char *why)
{
    bool was_fused = !refuses_fusion(plan->planning->options.refusals);
    if (was_fused && refuses_fusion(*refusals))
        return true;
    list_each (launch, &plan->launches) {
        if (launch->program != program)
            continue;
        const char *line = line_for(arena, plan, launch, most_items);
        if (!line) {
            *refusals = with_reason(arena, "", FUSION, why);
            return was_fused && !plan->planning->options.unfused;
        }
        if (!strstr(*refusals, line))
            *refusals = with_reason(arena, *refusals, line, why);
    }
    return true;
}
