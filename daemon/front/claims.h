// Has equal loads that arrive together do their work once. A helper claims a key before it does the
// work; others that claim the same wait for it, and then find the result.
#pragma once

#include "daemon/front/queue.h"

// Answers the helper, now or later. A claim lasts until its load misses the cache or is set aside.
void claims_request(struct load *load, const struct digest *key);
// Answers those that have no more to wait for. Returns when to call it again, or INT64_MAX.
int64_t claims_dispatch(void);
