// The cache in which a driver keeps what it makes of a binary. Builders fill it and the executor
// reads it, so that the executor compiles nothing.
//
// Drivers do not say what they hold. So beside their files lies a mark for each binary that they
// have finished, and the whole is emptied before they would begin to evict.
#pragma once

#include "base/digest.h"
#include "base/drivers.h"

// Points the drivers at their places under `folder`, before any is loaded. Until then, they keep to
// their own defaults, and every binary counts as finished.
void driver_cache_place(const char *folder);
// Empties it if it is over its limit. Before the driver is loaded.
void driver_cache_trim(const struct driver *driver);

bool driver_cache_has(const struct driver *driver, const struct digest *binary);
// Waits for the driver to write what it has compiled so far.
void driver_cache_settle(const struct driver *driver);
// Does that, and notes that the binary is finished.
void driver_cache_mark(const struct driver *driver, const struct digest *binary);
