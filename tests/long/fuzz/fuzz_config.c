// The daemon's config file. Whatever is accepted must be safe to use.
#include "daemon/config.h"
#include "tests/long/fuzz/fuzz.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct config config;
    struct error error;
    config_defaults(&config);
    if (!config_parse(&config, bytes, size, &error)) {
        assert(error.code && error.message[0]);
        return 0;
    }
    assert(memchr(config.socket, '\0', sizeof config.socket));
    assert(config.builds >= 1 && config.builds <= MAX_HELPERS_A_LANE);
    assert(config.lookups >= 1 && config.lookups <= MAX_HELPERS_A_LANE);
    assert(config.frame_bytes <= INT32_MAX && config.hang_ms > 0 && config.cache_bytes >= 0);
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        for (int resource = 0; resource < RESOURCE_COUNT; resource++)
            assert(config.limits[scope][resource] >= 0);
    return 0;
}
