// Loads and stores: one vector access where the lanes are neighbours, else one for each lane.
#pragma once

#include "codegen/emit/arguments.h"
#include "codegen/emit/emitter.h"

// Where an element of a node lies in memory.
struct location {
    struct tensor *tensor;      // NULL where the node is computed
    enum dtype dtype;           // as it is read
    const struct index *offset; // in elements of that dtype
    int width;                  // as in a source_place
};

struct location locate_element(struct writer *writer, const struct node *node,
                               const struct position *position);
// Makes its tensor an argument, and gives a pointer to elements of its dtype.
struct pointer location_pointer(struct writer *writer, const struct location *location,
                                struct argument argument);

struct expression emit_load(struct emitter *emitter, const struct node *node,
                            const struct position *position);
void emit_store(struct emitter *emitter, const struct node *node, const struct position *position,
                struct expression value);
