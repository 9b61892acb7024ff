#include "weights/pack.h"

#include "base/pages.h"
#include "base/util.h"
#include "codegen/planner.h"
#include "proto/memfd.h"

#include <sys/mman.h>
#include <unistd.h>

static bool pack_into(int fd, size_t size, const struct plan *plan, struct digest *digest,
                      struct error *error)
{
    void *bytes = pages_map(size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    if (!bytes)
        return fail(error, ERROR_LIMIT_EXCEEDED, "no memory for the weights");
    // A run streams through them, and on small pages would miss the TLB at every 4 KiB.
    pages_make_huge(bytes, size);
    bool ok = plan->weight_bytes == 0 || !plan->planning || plan_pack_weights(plan, bytes);
    if (ok)
        *digest = digest_of(bytes, size);
    munmap(bytes, size);
    return ok;
}

int weights_write(const struct plan *plan, struct digest *digest, struct error *error)
{
    size_t size = (size_t)max64(plan->weight_bytes, TENSOR_ALIGNMENT);
    int fd = memfd_new("opfuse-weights", size, error);
    if (fd < 0)
        return -1;
    error->code = ERROR_NONE;
    if (pack_into(fd, size, plan, digest, error) && memfd_freeze(fd, error))
        return fd;
    // Packing reports to the graph's error, which need not be this one.
    if (error->code == ERROR_NONE)
        fail(error, ERROR_INTERNAL, "the weights could not be packed");
    close(fd);
    return -1;
}
