// What an open model's first executable carries, so that later plans need none of the client's
// files: the document, its small tensors, and of the large ones what is known and where they lie.
//
// Each tensor of the document that has elements elsewhere, or many, names a source of its own.
#pragma once

#include "base/binary.h"
#include "compile/compile.h"
#include "weights/pack.h"

// Starts one for a request, which then finds its buffers through it.
struct blueprint *blueprint_new(struct arena *arena, struct compile_request *request);
// These give the handle that takes the place of a tensor's `buffer`, or of its `data`, which must
// last.
int64_t blueprint_add_stored(struct blueprint *blueprint, int64_t buffer, int64_t offset,
                             int64_t bytes);
int64_t blueprint_add_data(struct blueprint *blueprint, const void *data, int64_t bytes);

// While on, it notes which tensors are read, as by lowering. Accepts NULL.
void blueprint_watch(struct blueprint *blueprint, bool is_on);
// Whether there are large tensors, and the plan reads none of them.
bool blueprint_is_unused(struct blueprint *blueprint, const struct plan *plan);
// Gives the first plan a weight for each *spare*: a large tensor that later plans may need as it
// is, since lowering read it or the plan holds only part of it.
source_list blueprint_add_spares(struct blueprint *blueprint, struct plan *plan);
// Of the document, without the elements that have sources, and of the options that shape its graph.
struct digest blueprint_hash(const struct compile_request *request);
// Once the first plan is packed. The bytes live in the arena.
struct binary blueprint_encode(const struct blueprint *blueprint,
                               const struct compile_request *request, const weight_parts *parts);

// Sets the request's graph, its options, its stamp and its blueprint. The bytes must last.
bool blueprint_decode(struct arena *arena, const struct binary *bytes,
                      struct compile_request *request, struct error *error);
// Finds the first plan's parts in the store, after which its large tensors can be read.
void blueprint_locate_parts(struct blueprint *blueprint, const struct store_calls *store);
// As in existing_weights. Accepts NULL.
const struct source *blueprint_find_part(const struct blueprint *blueprint,
                                         const struct digest *key, int64_t *offset);
