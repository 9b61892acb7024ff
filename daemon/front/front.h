// The front owns connections, handles and limits, and looks after the executor and the helpers.
// It loads no driver, walks no graph and never blocks.
#pragma once

#include "daemon/config.h"

// Serves until it is told to stop, or if `connection` is not -1, only that socket until it closes.
int front_main(const struct config *config, int connection);
