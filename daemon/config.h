// The daemon's settings; daemon/opfused.conf describes each. Flat, so that children get a copy.
#pragma once

#include "base/target.h"
#include "daemon/quota.h"

#include <stddef.h>

enum { CONFIG_TEXT_BYTES = 4096, MAX_HELPERS_A_LANE = 16 };

struct config {
    char socket[CONFIG_TEXT_BYTES], device[CONFIG_TEXT_BYTES];
    char cache_folder[CONFIG_TEXT_BYTES], seed_cache[CONFIG_TEXT_BYTES];
    int64_t host_bytes; // the memory that the defaults follow
    int64_t cache_bytes, model_bytes;
    int64_t frame_bytes, nesting, nodes, tensor_bytes, loop_trips;
    int64_t compile_seconds, compile_bytes, lookups, builds, builders, build_nice;
    int64_t slice_us, poll_us, streams, hang_ms, strikes, refusal_seconds, stop_seconds;
    int64_t plans, shrink_ms, fence_ms, gpu_wait_seconds;
    int64_t limits[SCOPE_COUNT][RESOURCE_COUNT];
};

// An empty account in the scope beneath the parent's.
struct account account_under(struct account *parent, const struct config *config);

// A whole number, which may end in K, M, G or T.
bool config_parse_count(const char *text, int64_t *count);

void config_defaults(struct config *config);
// The same, for a host with so much memory.
void config_defaults_for(struct config *config, int64_t host_bytes);
// Gives [daemon] device_bytes its default, which has to wait for the device.
void config_fit_device(struct config *config, const struct target *target);
// These change only the settings that the file names. An error names the line.
bool config_parse(struct config *config, const void *bytes, size_t size, struct error *error);
bool config_read(struct config *config, const char *path, struct error *error);
