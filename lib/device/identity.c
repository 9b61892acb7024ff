// Names under which a device's binaries and tuning are stored. Their text must never change.
#include "device/device.h"

#include <stdio.h>

// Limits need no mention: they shape a kernel's source, which is part of its key. Memory sizes
// must not have one, as they differ between boots and between the boards of a fleet.
struct digest target_identity(const struct target *target)
{
    char text[sizeof *target];
    snprintf(text, sizeof text, "%s\n%s\n%s\n%s\n%s%s", target->platform, target->vendor,
             target->name, target->driver, target->build_id,
             target_is_named_in_version(target) ? target->version : "");
    return digest_of_text(text);
}

struct digest target_hardware(const struct target *target)
{
    char text[sizeof *target];
    snprintf(text, sizeof text, "%s\n%s\n%d", target->vendor, target->name, target->compute_units);
    return digest_of_text(text);
}
