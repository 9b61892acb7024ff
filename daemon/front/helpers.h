// The front's side of a compile helper: starts one for a load, and acts on what it says.
#pragma once

#include "daemon/front/queue.h"

void helper_start(struct load *load);
