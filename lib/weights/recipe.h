// How a constant is made from the model's own tensors, and the key that follows from that.
#pragma once

#include "base/digest.h"
#include "base/table.h"
#include "graph/ir.h"

#include <pthread.h>

// A tensor as the model has it. It is read once, and stays until its last recipe has been followed.
// Its digest is of the bytes that are then used, whatever happens to the file.
struct original {
    struct node *node;
    int recipes; // that have yet to let go of it
    pthread_mutex_t lock;
    struct tensor_facts *facts; // may be NULL
    bool is_read, is_stored;
    void *own_bytes;
    struct digest digest;
};

struct recipe {
    struct node *node;
    enum dtype dtype;
    size_t bytes;
    struct digest steps; // of all but the originals' bytes
    LIST(struct original *) originals;
    bool is_copy; // its bytes are those of its one original
};

// Start one as `struct originals originals = {{.arena = arena}}`.
struct originals {
    struct table by_node;
};

// Write every recipe before following any.
struct recipe recipe_of(struct originals *originals, struct node *node, enum dtype dtype);
// Adds the constant to the `packed_bytes` of the tensors that it starts from.
void recipe_count_packed(struct node *node);

// The rest are safe from several threads, for different recipes.

// Whether recipe_read can put the result straight in its place.
bool recipe_needs_no_folding(const struct recipe *recipe);
// Reads the originals, but for those that are known by their digests, and gives the key. `place` is
// NULL unless it needs no folding.
bool recipe_read(struct recipe *recipe, void *place, struct digest *key, struct error *error);
// After recipe_read, whether or not that succeeded.
void recipe_let_go(struct recipe *recipe);
