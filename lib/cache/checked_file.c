#include "cache/checked_file.h"

#include "base/arena.h"
#include "base/cores.h"
#include "base/parallel.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 256 << 10, SUM_BYTES = 16 };

static const char draft[] = "draft";

struct summing {
    int fd;
    int64_t size;
    unsigned char (*sums)[SUM_BYTES];
    atomic_bool has_failed;
};

// GMAC with a key that anyone may know: it finds damage as well as SHA-256, five times as fast.
static void sum_piece(void *context, int64_t index)
{
    static const unsigned char key[16] = "opfuse checksum", nonce[12];
    struct summing *summing = context;
    int64_t offset = CHECKED_FILE_START + index * PIECE_BYTES;
    size_t size = (size_t)min64(PIECE_BYTES, summing->size - offset);
    unsigned char bytes[PIECE_BYTES];
    const OSSL_PARAM settings[] = {OSSL_PARAM_octet_string("iv", (void *)nonce, sizeof nonce),
                                   OSSL_PARAM_END};
    if (pread(summing->fd, bytes, size, offset) != (ssize_t)size ||
        !EVP_Q_mac(NULL, "GMAC", NULL, "AES-128-GCM", settings, key, sizeof key, bytes, size,
                   summing->sums[index], SUM_BYTES, NULL))
        summing->has_failed = true;
}

static bool checksum(int fd, struct digest *sum)
{
    struct summing summing = {.fd = fd, .size = lseek(fd, 0, SEEK_END)};
    if (summing.size < CHECKED_FILE_START)
        return false;
    int64_t pieces = ceil_div(summing.size - CHECKED_FILE_START, PIECE_BYTES);
    if (!(summing.sums = calloc((size_t)pieces + 1, SUM_BYTES)))
        out_of_memory();
    parallel_for(pieces, core_count(), sum_piece, &summing);
    *sum = digest_of(summing.sums, (size_t)pieces * SUM_BYTES);
    free(summing.sums);
    return !summing.has_failed;
}

bool checked_file_is_sound(int fd)
{
    struct digest stored, found;
    return pread(fd, &stored, sizeof stored, 0) == sizeof stored && checksum(fd, &found) &&
           memcmp(&stored, &found, sizeof stored) == 0;
}

int draft_open(int folder)
{
    unlinkat(folder, draft, 0);
    return openat(folder, draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
}

bool draft_write(int fd, int64_t offset, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t step = pwrite(fd, (const char *)bytes + done, size - done, offset + (off_t)done);
        if (step <= 0)
            return false;
        done += (size_t)step;
    }
    return true;
}

// Its pages can be dropped only once they are on the disk, which may turn out to be full.
bool draft_finish(int folder, int fd, bool whole, const char *name)
{
    struct digest sum;
    if (whole && checksum(fd, &sum) && draft_write(fd, 0, &sum, sizeof sum) && fdatasync(fd) == 0 &&
        renameat(folder, draft, folder, name) == 0)
        return true;
    int cause = errno;
    unlinkat(folder, draft, 0);
    errno = cause;
    return false;
}
