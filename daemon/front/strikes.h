// Remembers which graphs kill executors, by user and hash, so that loading one anew is no way out.
#pragma once

#include "daemon/ledger.h"

// Notes that a graph was on the device when the executor died.
void strikes_add(const struct suspect *suspect, bool from_outside);
// The same, where others were at work too. It counts for nothing.
void strikes_suspect(const struct suspect *suspect, bool from_outside);
// Notes that a graph with strikes has finished a run.
void strikes_pardon(const struct suspect *suspect);
bool strikes_exist(int64_t uid, const struct digest *hash);
// The time until which its runs overlap no others, so that another fault would be its own.
int64_t strikes_isolation(int64_t uid, const struct digest *hash);
// The time until which the graph is refused to the user; in the past if it is not.
int64_t strikes_refusal(int64_t uid, const struct digest *hash);
