// A recurrence that reads the panels of gpu_gemm or gpu_mma.
#include "codegen/families/common/recurrence.h"
#include "codegen/families/gpu/gpu_device.h"
#include "codegen/families/gpu/gpu_packing.h"

extern const struct family gpu_recurrence_family;

enum { USUAL_ITEMS = 512 };

static struct packing packing_of(const struct problem *problem)
{
    struct layer layer = layer_of(problem, problem->root);
    return gpu_packing(&layer, gpu_may_use_tensor_cores(problem));
}

static bool pick(const struct problem *problem, struct schedule *schedule, bool *preferred)
{
    *schedule = (struct schedule){.family = &gpu_recurrence_family};
    *preferred = true;
    return gpu_is_preferred(problem->target) &&
           shared_recurrence_pick(problem, USUAL_ITEMS, schedule);
}

static void list(const struct problem *problem, struct arena *arena, schedule_list *schedules)
{
    shared_recurrence_list(&gpu_recurrence_family, problem, arena, schedules);
}

static struct node *prepare(struct graph *graph, const struct problem *problem,
                            const struct schedule *schedule)
{
    struct layer layer = layer_of(problem, problem->root);
    return recurrence_stage(graph, problem, schedule,
                            pack_panels(graph, &layer, packing_of(problem)));
}

static void write_recurrence(struct writer *writer, const struct node *node)
{
    write_shared_recurrence(writer, node, packing_of(node->stage->problem));
}

const struct family gpu_recurrence_family = {
    .name = "gpu_recurrence",
    .parameters = {"group_items"},
    .pick = pick,
    .list = list,
    .prepare = prepare,
    .write = write_recurrence,
};
