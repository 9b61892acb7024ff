// Buffers that the daemon can read where they lie.
#pragma once

#include <gst/gst.h>
#include <stdbool.h>

// Makes a pool of sealed memfds the first choice in an allocation query, which downstream may have
// answered. False for a query without video caps.
bool pool_propose(GstQuery *query);
