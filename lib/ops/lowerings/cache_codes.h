// The integers in which GroupQueryAttention may keep its cache. Those given NULL return NULL.
#pragma once

#include "ops/call.h"

// The names of what the operator says of its keys, or of its values.
struct cache_names {
    const char *past, *scale, *quant_type;
};

// Both leave the rows as they are where the cache is not quantised.
struct node *encoded_for_cache(struct call *call, const struct cache_names *names,
                               struct node *rows);
struct node *decoded_from_cache(struct call *call, const struct cache_names *names,
                                struct node *codes);
