// Which precompiled models stay. Private to this folder.
#pragma once

#include "cache/cache.h"
#include "cache/shelf.h"

bool same_model(const struct record_name *a, const struct record_name *b);

// These need the shelf's lock. `spared` are the weights of a model that is about to be kept.

// Removes the models whose plans are not among those pinned.
void drop_unpinned(struct shelf *shelf, const key_list *pinned, const packed_weights *spared);
// Removes every name of a model.
void drop_model(struct shelf *shelf, struct record_name model, const packed_weights *spared);
// Removes the model that was written first, but never `exempt`, which may be NULL. False for none.
bool drop_oldest(struct shelf *shelf, const struct record_name *exempt,
                 const packed_weights *spared);
// Removes another build's files of one kind. Its records say which models to keep again.
void drop_foreign(struct shelf *shelf, int kind);
