// The cores that this process may use.
#pragma once

// That it may run on, and had the quota for when it first asked; at least 1.
int core_count(void);
// Where they are big and little: how many of the least do as much as `count` average ones.
// Otherwise 0. `root` is put before the paths of /sys, and is "" but in tests.
int little_units(const char *root, int count);
