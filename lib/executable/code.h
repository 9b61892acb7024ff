// A kernel on its way to the device: its source, its key, and its binary once found or built.
#pragma once

#include "base/binary.h"
#include "executable/plan.h"

// Part of a target's identity. Binaries are keyed by their source, so it need only change when
// equal source comes to mean something else.
enum { GENERATOR_VERSION = 1 };

struct code {
    struct plan_program program;
    const char *entry; // its name within a binary, which no other source shares
    struct digest key; // of source and target
    const struct binary *binary;
    // Why the driver will not have it, or NULL: it refused the source, crashed on it or hung, or
    // would not launch it.
    const char *refusal;
    int most_items; // of a group, where that is why
};
