#include "compile/loading.h"

#include <inttypes.h>

static bool within(const struct loading *load, const char *what, int64_t bytes, const char *whose,
                   int64_t limit)
{
    return limit <= 0 || bytes <= limit ||
           fail(load->error, ERROR_LIMIT_EXCEEDED,
                "the graph needs %" PRId64 " bytes %s, and %s is %" PRId64, bytes, what, whose,
                limit);
}

bool check_device_memory(const struct loading *load)
{
    const struct target *target = load->request->target;
    struct compile_result *result = load->result;
    const struct plan *plan = &result->plan;
    result->weight_bytes = plan->weight_bytes;
    // Ordinary sizes, and those of precompiling, may be far larger than any run's.
    bool will_run = !plan->depends_on_data &&
                    (!plan_is_open(plan) || (load->request->lower.example && !load->request->pin));
    int64_t arena = will_run ? plan->arena_bytes : 0, staging = will_run ? staging_bytes(plan) : 0;
    result->private_bytes = arena + staging;
    int64_t total = result->weight_bytes + result->private_bytes;
    const char *largest = "the device's largest buffer";
    list_each (bytes, &plan->weights)
        if (!within(load, "for one weight", *bytes, largest, target->max_buffer_bytes))
            return false;
    return within(load, "on the device", total, "the limit", load->request->max_device_bytes) &&
           within(load, "on the device", total, "its memory", target->global_bytes) &&
           within(load, "of temporaries", arena, largest, target->max_buffer_bytes) &&
           within(load, "of inputs and outputs", staging, largest, target->max_buffer_bytes);
}

struct builders builders_of(const struct compile_request *request)
{
    return (struct builders){.device = {{request->device, request->cache_folder}, request->target},
                             .count = request->builders};
}

struct cache *open_cache_of(struct arena *arena, const struct compile_request *request)
{
    struct cache_options options = {request->cache_folder, request->seed_cache,
                                    request->max_cache_bytes};
    return cache_open(arena, &options);
}
