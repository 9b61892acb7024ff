#include "weights/pack.h"

#include "base/host_memory.h"
#include "base/parallel.h"
#include "base/util.h"
#include "codegen/planner.h"
#include "graph/fold.h"
#include "graph/host/blocks.h"
#include "weights/recipe.h"
#include "weights/segment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// More would only wait for memory, and each holds a tensor in the making.
enum { MAX_THREADS = 4 };

struct part {
    struct recipe recipe;
    int64_t offset; // within its weight
};

// One of the plan's weights: a large constant, or all the small ones.
struct task {
    struct packed_weight *weight;
    LIST(struct part) parts;
};

struct packer {
    struct task *tasks;
    struct segment segment;
    pthread_mutex_t lock; // of what follows
    weight_finder *find;
    void *context;
    struct error *error;
    atomic_bool has_failed;
};

bool pack_fits(const struct plan *plan, struct error *error)
{
    constant_list constants = plan_constants(plan);
    list_each (constant, &constants)
        if (!fold_fits(constant->node, constant->dtype, plan_memory(plan) + plan->weight_bytes,
                       error))
            return false;
    return true;
}

// As many as can each hold the largest fold.
static int thread_count(const struct plan *plan, const constant_list *constants)
{
    int64_t largest = 1, room = process_memory() - plan_memory(plan) - plan->weight_bytes;
    list_each (constant, constants)
        largest = max64(largest, fold_peak_bytes(constant->node, constant->dtype));
    return (int)max64(1, min64(min64(core_count(), MAX_THREADS), room / largest));
}

static bool exists(struct packer *packer, struct packed_weight *weight)
{
    pthread_mutex_lock(&packer->lock);
    bool is_found = packer->find && packer->find(packer->context, weight);
    pthread_mutex_unlock(&packer->lock);
    return is_found;
}

static bool read_part(struct task *task, struct part *part, void *place, struct error *error)
{
    struct digest key;
    if (!recipe_read(&part->recipe, place, &key, error))
        return false;
    task->weight->key = digest_of_both(&task->weight->key, &key);
    return true;
}

static char *place_in_segment(struct packer *packer, struct packed_weight *weight)
{
    weight->fd = packer->segment.fd;
    weight->offset = segment_take(&packer->segment, weight->bytes);
    return packer->segment.bytes + weight->offset;
}

// A table that needs no packing is read straight to where it will live.
static bool copy_weight(struct packer *packer, struct task *task, struct error *error)
{
    struct packed_weight *weight = task->weight;
    int64_t offset = segment_take(&packer->segment, weight->bytes);
    if (!read_part(task, task->parts.items, packer->segment.bytes + offset, error))
        return false;
    if (exists(packer, weight)) {
        segment_give_back(&packer->segment, offset, weight->bytes);
    } else {
        weight->fd = packer->segment.fd;
        weight->offset = offset;
    }
    return true;
}

static bool fold_weight(struct packer *packer, struct task *task, struct error *error)
{
    struct part *part = task->parts.items;
    return read_part(task, part, NULL, error) &&
           (exists(packer, task->weight) ||
            fold_into(part->recipe.node, part->recipe.dtype, place_in_segment(packer, task->weight),
                      error));
}

static void pack_alone(void *context, int64_t index)
{
    struct packer *packer = context;
    struct task *task = &packer->tasks[index];
    if (task->parts.count != 1)
        return;
    struct recipe *recipe = &task->parts.items->recipe;
    struct error error;
    if (!packer->has_failed &&
        !(recipe_needs_no_folding(recipe) ? copy_weight : fold_weight)(packer, task, &error) &&
        !atomic_exchange(&packer->has_failed, true))
        *packer->error = error;
    recipe_let_go(recipe);
}

// A small constant may come from a large tensor, so each is made before the next is read.
static bool pack_together(struct packer *packer, struct task *task, struct arena *scratch)
{
    if (task->parts.count == 0)
        return place_in_segment(packer, task->weight);
    char *bytes = arena_alloc(scratch, (size_t)task->weight->bytes + 1, 1);
    bool ok = !packer->has_failed;
    list_each (part, &task->parts) {
        ok = ok && read_part(task, part, NULL, packer->error) &&
             fold_into(part->recipe.node, part->recipe.dtype, bytes + part->offset, packer->error);
        recipe_let_go(&part->recipe);
    }
    if (ok && !exists(packer, task->weight))
        memcpy(place_in_segment(packer, task->weight), bytes, (size_t)task->weight->bytes);
    return ok;
}

// So that the threads finish together, and hold the least when the segment holds the most.
static int larger_first(const void *a, const void *b)
{
    const struct packed_weight *first = ((const struct task *)a)->weight;
    const struct packed_weight *second = ((const struct task *)b)->weight;
    if (first->bytes != second->bytes)
        return first->bytes > second->bytes ? -1 : 1;
    return (first > second) - (first < second);
}

static struct task *list_tasks(struct arena *arena, const constant_list *constants,
                               const packed_weights *weights)
{
    // Those of the small constants are read apart, or they would be held until the end.
    struct originals alone = {{.arena = arena}}, together = alone;
    int *counts = arena_new(arena, int, (size_t)weights->count);
    list_each (constant, constants)
        counts[constant->weight]++;
    struct task *tasks = arena_new(arena, struct task, (size_t)weights->count);
    for (int i = 0; i < weights->count; i++)
        tasks[i].weight = &weights->items[i];
    list_each (constant, constants)
        list_push(arena, &tasks[constant->weight].parts,
                  (struct part){recipe_of(counts[constant->weight] == 1 ? &alone : &together,
                                          constant->node, constant->dtype),
                                constant->offset});
    qsort(tasks, (size_t)weights->count, sizeof *tasks, larger_first);
    return tasks;
}

bool pack_weights(struct arena *arena, const struct plan *plan, weight_finder *find, void *context,
                  struct packing *packing, struct error *error)
{
    *packing = (struct packing){.fd = -1};
    int64_t room = 0;
    list_each (bytes, &plan->weights) {
        list_push(arena, &packing->weights, (struct packed_weight){.bytes = *bytes, .fd = -1});
        room += segment_room_for(*bytes);
    }
    struct packer packer = {
        .lock = PTHREAD_MUTEX_INITIALIZER, .find = find, .context = context, .error = error};
    if (!segment_open(&packer.segment, room, error))
        return false;
    struct arena scratch = {0};
    constant_list constants = plan_constants(plan);
    packer.tasks = list_tasks(&scratch, &constants, &packing->weights);
    parallel_for(plan->weights.count, thread_count(plan, &constants), pack_alone, &packer);
    for (int i = 0; i < plan->weights.count; i++)
        if (packer.tasks[i].parts.count != 1 && !pack_together(&packer, &packer.tasks[i], &scratch))
            packer.has_failed = true;
    arena_free(&scratch);
    blocks_trim();
    segment_finish(&packer.segment);
    if (packer.has_failed)
        close(packer.segment.fd);
    else
        packing->fd = packer.segment.fd;
    return !packer.has_failed;
}
