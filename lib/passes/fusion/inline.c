// Folds a pointwise kernel into the one kernel that reads it, where the cost rule allows.
#include "passes/fusion/cost.h"
#include "passes/fusion/fusion.h"

enum {
    // Each view between two members may double what inlining them evaluates.
    MAX_VIEW_MEMBERS = 6,
    // What a root loses for each element that it cannot load straight from memory.
    COMPUTED_OPERAND_COST = 2,
    // Casting and normalising an image: a first layer has too few channels for plain loads anyway.
    NARROW_OPERAND_COST = 12,
};

// How a kernel's results are read.
struct use {
    struct kernel *reader;
    bool has_many_readers;
    int places;
    struct read total;
};

static struct use *find_uses(const struct fusion *fusion)
{
    struct use *uses = arena_new(fusion->graph->arena, struct use, (size_t)fusion->kernels.count);
    list_each (kernel, &fusion->kernels)
        list_each (read, &(*kernel)->reads) {
            const struct value *value = value_of(fusion, read->node);
            if (value->placement != PLACE_COMPUTED || read->evaluations == 0)
                continue;
            struct use *use = &uses[value->kernel->number];
            use->has_many_readers |= use->reader && use->reader != *kernel;
            use->reader = *kernel;
            use->places++;
            use->total.evaluations += read->evaluations;
            use->total.by_root |= read->by_root;
            use->total.is_narrow |= read->is_narrow;
        }
    return uses;
}

static bool can_be_inlined(const struct fusion *fusion, const struct kernel *kernel)
{
    int stores = 0, views = 0;
    list_each (member, &kernel->members) {
        const struct value *value = value_of(fusion, member->node);
        if (is_appended_aside(fusion, value))
            continue;
        if (value->placement == PLACE_COMPUTED &&
            (value->must_be_stored || (fusion->unfused && member->node->ends_operator)))
            return false;
        stores += value->is_stored;
        views += is_affine_view(member->node);
    }
    return !kernel->root && !kernel->reduced && stores == 1 && views <= MAX_VIEW_MEMBERS;
}

static bool pays_to_inline(const struct fusion *fusion, const struct kernel *kernel,
                           const struct read *read)
{
    int64_t count = size_typical(extents_count(&kernel->space));
    double cost = kernel->size.work / (double)count;
    double repeats = read->evaluations - (double)count;
    if (repeats > 0.5 && kernel->size.is_expensive)
        return false;
    if (read->is_narrow && cost <= NARROW_OPERAND_COST)
        return true;
    double extra = repeats * cost + (read->by_root ? read->evaluations * COMPUTED_OPERAND_COST : 0);
    return cheaper_than_a_pass(fusion->target, extra, count);
}

// The reader's size once it has taken the kernel in; false where that passes a limit.
static bool merged_size(const struct fusion *fusion, const struct kernel *kernel,
                        const struct use *use, struct kernel_size *size)
{
    *size = use->reader->size;
    size->operators += kernel->size.operators;
    size->primitives += kernel->size.primitives * use->places;
    size->tensors += kernel->size.tensors - 1;
    size->work += kernel->size.work * use->total.evaluations /
                  (double)size_typical(extents_count(&kernel->space));
    size->is_expensive |= kernel->size.is_expensive;
    int stores = 0;
    list_each (member, &use->reader->members)
        stores += value_of(fusion, member->node)->is_stored;
    return size->operators <= MAX_KERNEL_OPERATORS && size->primitives <= MAX_KERNEL_PRIMITIVES &&
           size->tensors + stores <= max_kernel_tensors(fusion);
}

// Producers come first, so a kernel's size includes all that has been folded into it.
void inline_cheap_kernels(struct fusion *fusion)
{
    const struct use *uses = find_uses(fusion);
    list_each (item, &fusion->kernels) {
        const struct kernel *kernel = *item;
        const struct use *use = &uses[kernel->number];
        struct kernel_size size;
        if (!use->reader || use->has_many_readers || !can_be_inlined(fusion, kernel) ||
            !pays_to_inline(fusion, kernel, &use->total) ||
            !merged_size(fusion, kernel, use, &size))
            continue;
        use->reader->size = size;
        list_each (member, &kernel->members)
            if (!is_appended_aside(fusion, value_of(fusion, member->node)))
                value_of(fusion, member->node)->placement = PLACE_INLINE;
    }
}
