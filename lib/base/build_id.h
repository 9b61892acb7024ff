// Tells one build of a program or a library from another.
#pragma once

#include "base/digest.h"

#include <stdint.h>

// Of the file that is loaded at this address. Empty where there is none.
struct digest build_id_at(uintptr_t address);
// Of this program.
struct digest own_build_id(void);
