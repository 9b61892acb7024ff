// SHA-256.
#pragma once

#include <stddef.h>

struct digest {
    char hex[65];
};

struct digest digest_of(const void *bytes, size_t size);
struct digest digest_of_text(const char *text);
struct digest digest_of_both(const struct digest *first, const struct digest *second);
