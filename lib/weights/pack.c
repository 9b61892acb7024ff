#include "weights/pack.h"

#include "base/cores.h"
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
    struct digest key;
};

// One of the plan's weights: a large constant, all the small ones, or a spare.
struct task {
    struct packed_weight *weight;
    LIST(struct part) parts;
    const struct source *spare;
    struct digest digest; // of the spare
};

struct packer {
    struct task *tasks;
    struct segment segment;
    const struct existing_weights *existing;
    pthread_mutex_t lock; // of finding weights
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

void pack_survey(const struct plan *plan)
{
    constant_list constants = plan_constants(plan);
    list_each (constant, &constants)
        recipe_count_packed(constant->node);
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
    bool is_found = packer->existing && packer->existing->find(packer->existing->context, weight);
    pthread_mutex_unlock(&packer->lock);
    return is_found;
}

static bool read_part(struct task *task, struct part *part, void *place, struct error *error)
{
    if (!recipe_read(&part->recipe, place, &part->key, error))
        return false;
    task->weight->key = digest_of_both(&task->weight->key, &part->key);
    return true;
}

static bool make_part(const struct packer *packer, const struct part *part, char *out,
                      struct error *error)
{
    const struct existing_weights *existing = packer->existing;
    int64_t offset;
    const struct source *earlier =
        existing ? existing->find_part(existing->context, &part->key, &offset) : NULL;
    return earlier ? source_read(earlier, offset, out, part->recipe.bytes, error)
                   : fold_into(part->recipe.node, part->recipe.dtype, out, error);
}

static char *place_in_segment(struct packer *packer, struct packed_weight *weight)
{
    weight->fd = packer->segment.fd;
    weight->offset = segment_take(&packer->segment, weight->bytes);
    return packer->segment.bytes + weight->offset;
}

static bool read_spare(struct task *task, void *place, struct error *error)
{
    struct tensor_facts *facts = task->spare->facts;
    if (!source_read(task->spare, facts->offset, place, (size_t)facts->bytes, error))
        return false;
    task->digest = digest_of(place, (size_t)facts->bytes);
    task->weight->key = digest_of_text(task->digest.hex);
    return true;
}

// A table that needs no packing is read straight to where it will live.
static bool copy_weight(struct packer *packer, struct task *task, struct error *error)
{
    struct packed_weight *weight = task->weight;
    int64_t offset = segment_take(&packer->segment, weight->bytes);
    char *place = packer->segment.bytes + offset;
    if (!(task->spare ? read_spare(task, place, error)
                      : read_part(task, task->parts.items, place, error)))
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
            make_part(packer, part, place_in_segment(packer, task->weight), error));
}

static bool is_alone(const struct task *task)
{
    return task->spare || task->parts.count == 1;
}

static void pack_alone(void *context, int64_t index)
{
    struct packer *packer = context;
    struct task *task = &packer->tasks[index];
    if (!is_alone(task))
        return;
    bool is_copy = task->spare || recipe_needs_no_folding(&task->parts.items->recipe);
    struct error error;
    if (!packer->has_failed && !(is_copy ? copy_weight : fold_weight)(packer, task, &error) &&
        !atomic_exchange(&packer->has_failed, true))
        *packer->error = error;
    list_each (part, &task->parts)
        recipe_let_go(&part->recipe);
}

// A small constant may come from a large tensor, so each is made before the next is read. One that
// cannot be made is no loss if the whole exists.
static bool pack_together(struct packer *packer, struct task *task, struct arena *scratch)
{
    if (task->parts.count == 0)
        return place_in_segment(packer, task->weight);
    char *bytes = arena_alloc(scratch, (size_t)task->weight->bytes + 1, 1);
    bool has_key = !packer->has_failed, is_made = true;
    list_each (part, &task->parts) {
        has_key = has_key && read_part(task, part, NULL, packer->error);
        is_made =
            has_key && is_made && make_part(packer, part, bytes + part->offset, packer->error);
        recipe_let_go(&part->recipe);
    }
    if (has_key && exists(packer, task->weight))
        return true;
    if (is_made)
        memcpy(place_in_segment(packer, task->weight), bytes, (size_t)task->weight->bytes);
    return is_made;
}

static bool starts_from_facts(const struct recipe *recipe)
{
    list_each (original, &recipe->originals)
        if ((*original)->facts)
            return true;
    return false;
}

// A large constant is found again by its weight's key, and needs no listing.
static void list_parts(struct arena *arena, const struct task *task, weight_parts *parts)
{
    const struct digest *weight = &task->weight->key;
    if (task->spare) {
        task->spare->facts->digest = task->digest;
        list_push(arena, parts, (struct weight_part){task->digest, *weight, 0});
    }
    list_each (part, &task->parts) {
        const struct recipe *recipe = &part->recipe;
        if (starts_from_facts(recipe) && (recipe->is_copy || recipe->bytes < LARGE_TENSOR_BYTES))
            list_push(arena, parts,
                      (struct weight_part){recipe->is_copy ? recipe->originals.items[0]->digest
                                                           : part->key,
                                           *weight, part->offset});
    }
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
                               const source_list *spares, const packed_weights *weights)
{
    // Those of the small constants are read apart, or they would be held until the end.
    struct originals alone = {{.arena = arena}}, together = alone;
    int *counts = arena_new(arena, int, (size_t)weights->count);
    list_each (constant, constants)
        counts[constant->weight]++;
    struct task *tasks = arena_new(arena, struct task, (size_t)weights->count);
    for (int i = 0; i < weights->count; i++)
        tasks[i].weight = &weights->items[i];
    for (int i = 0; spares && i < spares->count; i++)
        tasks[weights->count - spares->count + i].spare = spares->items[i];
    list_each (constant, constants)
        list_push(arena, &tasks[constant->weight].parts,
                  (struct part){recipe_of(counts[constant->weight] == 1 ? &alone : &together,
                                          constant->node, constant->dtype),
                                .offset = constant->offset});
    qsort(tasks, (size_t)weights->count, sizeof *tasks, larger_first);
    return tasks;
}

bool pack_weights(struct arena *arena, const struct plan *plan,
                  const struct existing_weights *existing, const source_list *spares,
                  struct packing *packing, struct error *error)
{
    *packing = (struct packing){.fd = -1};
    int64_t room = 0;
    list_each (bytes, &plan->weights) {
        list_push(arena, &packing->weights, (struct packed_weight){.bytes = *bytes, .fd = -1});
        room += segment_room_for(*bytes);
    }
    struct packer packer = {
        .lock = PTHREAD_MUTEX_INITIALIZER, .existing = existing, .error = error};
    if (!segment_open(&packer.segment, room, error))
        return false;
    struct arena scratch = {0};
    constant_list constants = plan_constants(plan);
    packer.tasks = list_tasks(&scratch, &constants, spares, &packing->weights);
    parallel_for(plan->weights.count, thread_count(plan, &constants), pack_alone, &packer);
    for (int i = 0; i < plan->weights.count; i++)
        if (!is_alone(&packer.tasks[i]) && !pack_together(&packer, &packer.tasks[i], &scratch))
            packer.has_failed = true;
    for (int i = 0; i < plan->weights.count; i++)
        list_parts(arena, &packer.tasks[i], &packing->parts);
    arena_free(&scratch);
    blocks_trim();
    segment_finish(&packer.segment);
    if (packer.has_failed)
        close(packer.segment.fd);
    else
        packing->fd = packer.segment.fd;
    return !packer.has_failed;
}
