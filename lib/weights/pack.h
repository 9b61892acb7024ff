// Packs a plan's weights, a tensor at a time, leaving out those that exist already.
#pragma once

#include "base/packed.h"
#include "base/source.h"
#include "executable/plan.h"

// Bytes of a weight that a later plan may need in another.
struct weight_part {
    struct digest key; // of a small constant's recipe, or the digest of a tensor that lies as it is
    struct digest weight;
    int64_t offset;
};

typedef LIST(struct weight_part) weight_parts;
typedef LIST(const struct source *) source_list;

struct existing_weights {
    // Asked from any thread, but from one at a time. Where the weight exists, it returns true, and
    // may set its place.
    bool (*find)(void *context, struct packed_weight *weight);
    // Where a part of an earlier plan's lies, or NULL. Safe from any thread.
    const struct source *(*find_part)(void *context, const struct digest *key, int64_t *offset);
    void *context;
};

struct packing {
    packed_weights weights; // for each of the plan's
    weight_parts parts;     // those that come from tensors with facts
    int fd; // the sealed segment of those that were packed, and the caller's to close
};

// Counts, without doing any of it, whether packing would fit in this process's memory.
bool pack_fits(const struct plan *plan, struct error *error);
// Gives the tensors that the plan's weights start from their `packed_bytes`.
void pack_survey(const struct plan *plan);
// The plan's last weights are its `spares`, tensors with facts that are kept as they are. Those and
// `existing` may be NULL. A plan without its planning gets weights of zero.
bool pack_weights(struct arena *arena, const struct plan *plan,
                  const struct existing_weights *existing, const source_list *spares,
                  struct packing *packing, struct error *error);
