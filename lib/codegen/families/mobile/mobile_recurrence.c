// A recurrence that reads the panels of mobile_gemm, always as a buffer.
#include "codegen/families/common/recurrence.h"
#include "codegen/families/mobile/mobile_packing.h"
#include "codegen/families/mobile/mobile_tile.h"

extern const struct family mobile_recurrence_family;

enum { USUAL_ITEMS = 128 };

static struct packing packing_of(const struct problem *problem)
{
    struct layer layer = layer_of(problem, problem->root);
    return mobile_packing(&layer);
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    *schedule = (struct schedule){.family = &mobile_recurrence_family};
    *preferred = true;
    return is_mobile_target(problem->target) &&
           shared_recurrence_pick(problem, USUAL_ITEMS, schedule);
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    shared_recurrence_list(&mobile_recurrence_family, problem, arena, schedules);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct mobile_product product = {problem, .layer = layer_of(problem, problem->root)};
    return recurrence_stage(graph, problem, schedule, mobile_panels(graph, &product));
}

static void write_recurrence(struct writer *writer, const struct node *node)
{
    write_shared_recurrence(writer, node, packing_of(node->stage->problem));
}

const struct family mobile_recurrence_family = {
    .name = "mobile_recurrence",
    .parameters = {"group_items"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_recurrence,
};
