// Samples as a graph document, and their results as the host computes them.
#pragma once

#include "base/arena.h"
#include "client/command/doctor/samples.h"
#include "proto/tree.h"
#include "read/array.h"

struct document {
    struct tree tree;
    msgpack_object root; // with an output for each sample, in order
    LIST(struct array) inputs;
    struct footprint {
        int64_t input_bytes, weight_bytes;
    } footprints[MAX_SAMPLES];
};

// The samples stand side by side. Each has the same values in any company.
void document_of(struct document *document, struct arena *arena, struct samples samples);
// Whether some of the nodes, in a text that lists their names, are this sample's.
bool sample_is_among(const struct sample *sample, const char *nodes);

// By folding, which shares no code with the kernels.
bool sample_result(struct arena *arena, const struct sample *sample, struct array *result,
                   struct error *error);
