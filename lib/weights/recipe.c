#include "weights/recipe.h"

#include "base/source.h"
#include "base/util.h"
#include "graph/codes.h"
#include "graph/fold.h"
#include "graph/host/blocks.h"
#include "graph/query.h"
#include "graph/signature.h"

static size_t size_as(const struct node *node, enum dtype dtype)
{
    return (size_t)typical_count(node) * dtype_size(dtype);
}

static size_t size_of(const struct node *node)
{
    return size_as(node, node->dtype);
}

// Lowering may have changed the bytes of one that it has read.
static struct tensor_facts *facts_of(const struct node *node)
{
    return node->primitive == PRIM_WEIGHT && !node->data ? node->stored.source->facts : NULL;
}

static struct original *original_of(struct originals *originals, struct node *node)
{
    uintptr_t address = (uintptr_t)node;
    struct original *original = table_get(&originals->by_node, &address, sizeof address);
    if (!original) {
        original = arena_new(originals->by_node.arena, struct original, 1);
        struct tensor_facts *facts = facts_of(node);
        *original = (struct original){.node = node, .facts = facts, .is_stored = !node->data};
        if (facts && facts->is_absent && *facts->digest.hex)
            *original = (struct original){.node = node, .is_read = true, .digest = facts->digest};
        pthread_mutex_init(&original->lock, NULL);
        table_put(&originals->by_node, &address, sizeof address, original);
    }
    original->recipes++;
    return original;
}

// The words that stand for a recipe's steps.
struct script {
    struct arena arena;
    LIST(int64_t) words;
    struct table places; // of the nodes, by address
};

static void add_step(struct script *script, const struct node *node, bool is_original)
{
    struct node leaf = {.primitive = PRIM_WEIGHT, .dtype = node->dtype, .shape = node->shape};
    struct signature signature = node_signature(is_original ? &leaf : node);
    int64_t place = script->words.count;
    list_push(&script->arena, &script->words, signature.count);
    for (int i = 0; i < signature.count; i++)
        list_push(&script->arena, &script->words, signature.words[i]);
    for (int i = 0; !is_original && i < node->input_count; i++)
        list_push(&script->arena, &script->words,
                  *(int64_t *)table_get(&script->places, &(uintptr_t){(uintptr_t)node->inputs[i]},
                                        sizeof(uintptr_t)));
    table_put(&script->places, &(uintptr_t){(uintptr_t)node}, sizeof(uintptr_t),
              arena_copy(&script->arena, &place, sizeof place));
}

struct recipe recipe_of(struct originals *originals, struct node *node, enum dtype dtype)
{
    struct recipe recipe = {node, dtype, size_as(node, dtype), .is_copy = node->dtype == dtype};
    struct script script = {.places.arena = &script.arena};
    list_push(&script.arena, &script.words, dtype);
    node_list steps = fold_steps(&script.arena, node);
    list_each (step, &steps) {
        bool is_original = (*step)->data || (*step)->primitive == PRIM_WEIGHT;
        add_step(&script, *step, is_original);
        if (is_original)
            list_push(originals->by_node.arena, &recipe.originals, original_of(originals, *step));
        recipe.is_copy &= is_original || (*step)->primitive == PRIM_RESHAPE;
    }
    recipe.steps = digest_of(script.words.items, (size_t)script.words.count * sizeof(int64_t));
    arena_free(&script.arena);
    return recipe;
}

// A word counts as its codes, and a code from a file's nibbles as half a byte.
static int64_t elements_held(const struct node *node, const node_list *steps)
{
    int64_t count = typical_count(node);
    list_each (step, steps) {
        if ((*step)->primitive == PRIM_PACK)
            count *= fields_in((*step)->dtype, (*step)->fields);
        if ((*step)->primitive == PRIM_UNPACK)
            count = ceil_div(count, fields_in((*step)->inputs[0]->dtype, (*step)->fields));
    }
    return count;
}

void recipe_count_packed(struct node *node)
{
    struct arena scratch = {0};
    node_list steps = fold_steps(&scratch, node);
    int64_t elements = elements_held(node, &steps);
    list_each (step, &steps)
        if (facts_of(*step))
            facts_of(*step)->packed_bytes += elements * (int64_t)dtype_size((*step)->dtype);
    arena_free(&scratch);
}

static bool read_original(struct original *original, void *place, struct error *error)
{
    struct node *node = original->node;
    size_t size = size_of(node);
    if (original->is_stored) {
        if (!place && !original->own_bytes)
            original->own_bytes = block_new(size);
        void *bytes = place ? place : original->own_bytes;
        if (!source_read(node->stored.source, node->stored.offset, bytes, size, error))
            return false;
        node->data = bytes;
    }
    original->digest = digest_of(node->data, size);
    if (original->facts)
        original->facts->digest = original->digest;
    return true;
}

bool recipe_needs_no_folding(const struct recipe *recipe)
{
    if (!recipe->is_copy)
        return false;
    struct original *original = recipe->originals.items[0];
    pthread_mutex_lock(&original->lock);
    bool is_alone = original->is_stored && original->recipes == 1 && !original->is_read;
    pthread_mutex_unlock(&original->lock);
    return is_alone;
}

bool recipe_read(struct recipe *recipe, void *place, struct digest *key, struct error *error)
{
    *key = recipe->steps;
    list_each (item, &recipe->originals) {
        struct original *original = *item;
        pthread_mutex_lock(&original->lock);
        bool is_read = original->is_read =
            original->is_read || read_original(original, place, error);
        pthread_mutex_unlock(&original->lock);
        if (!is_read)
            return false;
        *key = digest_of_both(key, &original->digest);
    }
    return true;
}

void recipe_let_go(struct recipe *recipe)
{
    list_each (item, &recipe->originals) {
        struct original *original = *item;
        pthread_mutex_lock(&original->lock);
        if (--original->recipes == 0 && original->is_stored) {
            original->node->data = NULL;
            block_free(original->own_bytes, size_of(original->node));
        }
        pthread_mutex_unlock(&original->lock);
    }
}
