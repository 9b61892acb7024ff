#include "ops/caches.h"

#include "base/util.h"
#include "proto/decode.h"

#include <string.h>

// The presents follow an operator's first output, in the order of the pasts.
static const struct cache {
    const char *op;
    int first_past, count, axis;
    int length_input; // where it is given, the past is a buffer with room to spare
} caches[] = {
    {"Attention", 4, 2, 2, -1},
    {"com.microsoft.Attention", 4, 1, 3, -1},
    {"com.microsoft.MultiHeadAttention", 6, 2, 2, 8},
    {"com.microsoft.GroupQueryAttention", 3, 2, 2, -1},
};

static const struct value *value_at(const value_list *values, int place)
{
    return place >= 0 && place < values->count ? values->items[place] : NULL;
}

static bool appends(const struct cache *cache, const struct operation *operation,
                    const struct value *past, const struct value *present)
{
    if (strcmp(cache->op, operation->origin.op) != 0 ||
        value_at(&operation->inputs, cache->length_input) ||
        map_int(operation->attributes, "sliding_window_cache", 0))
        return false;
    for (int i = 0; i < cache->count; i++)
        if (value_at(&operation->inputs, cache->first_past + i) == past &&
            value_at(&operation->outputs, 1 + i) == present)
            return true;
    return false;
}

// A past of a fixed length is taken for a buffer, which each run replaces.
int cache_axis(const struct value *past, const struct value *present)
{
    for (size_t i = 0; present && present->producer && i < COUNT_OF(caches); i++)
        if (appends(&caches[i], present->producer, past, present))
            return past->port.open_axes >> caches[i].axis & 1 ? caches[i].axis : -1;
    return -1;
}
