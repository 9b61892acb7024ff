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
    result->private_bytes = plan->arena_bytes + staging_bytes(plan);
    int64_t total = result->weight_bytes + result->private_bytes;
    const char *largest = "the device's largest buffer";
    list_each (bytes, &plan->weights)
        if (!within(load, "for one weight", *bytes, largest, target->max_buffer_bytes))
            return false;
    return within(load, "on the device", total, "the limit", load->request->max_device_bytes) &&
           within(load, "on the device", total, "its memory", target->global_bytes) &&
           within(load, "of temporaries", plan->arena_bytes, largest, target->max_buffer_bytes) &&
           within(load, "of inputs and outputs", staging_bytes(plan), largest,
                  target->max_buffer_bytes);
}
