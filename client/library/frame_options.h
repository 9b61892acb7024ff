// A load's `frames`, and what its reply says of them.
#pragma once

#include "client/library/client.h"

// Adds them to a load's parameters, if the options have any.
bool add_frames(struct tree *tree, msgpack_object *keys, const opfuse_load_options *options,
                struct error *error);
// From an entry of the reply's `frames`; NULL for none.
const opfuse_frame_info *frame_info(struct tree *tree, const msgpack_object *entry);
