// What a load asks of the daemon, which holds the weights and the plans of loaded graphs.
#pragma once

#include "base/packed.h"

struct store_calls {
    // Waits while another load is at work under the same key, and then has others wait for this
    // one. Returns the executable of a graph that was loaded by that request, to be closed, or -1.
    int (*claim)(void *context, const struct digest *key);
    // Says which of these it has, and keeps those for as long as the load lasts.
    void (*hold)(void *context, const struct packed_weight *weights, int count, bool *are_held);
    // Sets the place of one that it holds. The descriptor lasts.
    bool (*locate)(void *context, struct packed_weight *weight);
    // As in model_options.
    bool (*was_checked)(void *context, const struct digest *stamp, bool is_sound);
    void *context;
};
