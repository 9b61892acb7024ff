// One spelling for the requests that make the same graph of a file, so that the daemon knows a
// model again whichever client asks for it.
#pragma once

#include "read/model.h"

// The request's `file`, `shapes`, `outputs`, `values`, `frames`, and the pairs of its state, which
// may be NULL. Its `shapes` names every input, if the given ones settle them all.
msgpack_object canonical_request(struct model *model, const msgpack_object *request,
                                 const msgpack_object *state);
// Empty where a value lies in a buffer, which no digest of the request covers.
struct digest canonical_digest(const msgpack_object *canonical);
