#include "base/digest.h"

#include "base/arena.h"

#include <openssl/sha.h>
#include <string.h>

struct digest digest_of(const void *bytes, size_t size)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    if (!SHA256(bytes, size, sum))
        out_of_memory();
    struct digest digest = {{0}};
    for (size_t i = 0; i < 2 * sizeof sum; i++)
        digest.hex[i] = "0123456789abcdef"[i % 2 ? sum[i / 2] & 15 : sum[i / 2] >> 4];
    return digest;
}

struct digest digest_of_text(const char *text)
{
    return digest_of(text, strlen(text));
}

struct digest digest_of_both(const struct digest *first, const struct digest *second)
{
    struct digest both[] = {*first, *second};
    return digest_of(both, sizeof both);
}
