// Small inputs travel in one transfer, since each costs the host as much as a launch.
#include "base/pages.h"
#include "run/installed.h"

#include <string.h>
#include <sys/mman.h>

enum { BUNDLE_BYTES = 16 << 10 };

void bundle_create(struct instance *instance)
{
    int inputs = 0;
    list_each (port, &instance_plan(instance)->inputs)
        inputs += !port->is_state;
    if (inputs < 2 || device_target(instance->device)->shares_host_memory)
        return;
    void *pages = pages_map(BUNDLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    if (pages)
        instance->bundle = region_wrap(instance->device, pages, BUNDLE_BYTES);
}

void bundle_release(struct instance *instance)
{
    if (!instance->bundle)
        return;
    char *pages = region_base(instance->bundle);
    region_release(instance->bundle);
    munmap(pages, BUNDLE_BYTES);
}

// A dma-buf may be uncached.
bool is_bundled(const struct instance *instance, const struct port_state *port)
{
    return instance->bundle && port->route == ROUTE_STAGED && port->binding.region &&
           !port->binding.plane_count && !region_imported(port->binding.region) &&
           port->staging == &instance->workspace->slabs[SLAB_STAGING] &&
           port->staging_offset + port->bytes <= BUNDLE_BYTES;
}

bool bundle_upload(struct instance *instance, struct queue queue, struct error *error)
{
    int64_t end = 0;
    for (struct port_state *port = instance->ports; port_is_input(instance, port); port++) {
        if (!is_bundled(instance, port))
            continue;
        memcpy(region_base(instance->bundle) + port->staging_offset,
               region_base(port->binding.region) + port->binding.offset, (size_t)port->bytes);
        end = port->staging_offset + port->bytes;
    }
    return end == 0 ||
           queue_upload(queue,
                        &(struct transfer){instance->workspace->slabs[SLAB_STAGING].buffer, 0,
                                           region_base(instance->bundle), (size_t)end},
                        error);
}
