// The parts of a buffer on the device whose contents are not what its runs should have left there.
#pragma once

#include "device/region.h"

// Zero-initialise before use.
struct losses {
    struct extent *extents; // apart, and in order
    int count;
};

// Past a bound on their number, these two err towards loss.
void losses_add(struct losses *losses, struct extent extent);
void losses_remove(struct losses *losses, struct extent extent);
bool losses_touch(const struct losses *losses, struct extent extent);
void losses_free(struct losses *losses);
