// Plans written by hand, so that the runtime is tested apart from the compiler.
#pragma once

#include "device/device.h"
#include "executable/plan.h"

enum { CHAIN_LENGTH = 1000 };

// y = the steps applied in turn to x, through the arena. Each is an expression in the float `v`
// and its index `i`. `after` is a statement that ends each kernel, with `to` its result.
struct plan chain_plan(const char *const *steps, int count, const char *after);

// On test_directory().
struct device *open_test_device(void);

// Chooses the test driver, whose header lists the settings, faults and kinds of call.
void use_test_driver(const char *settings);
void set_driver_fault(const char *kind, const char *fault);
int driver_calls(const char *kind);
void forget_driver_calls(void);
