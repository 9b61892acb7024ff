// The listening socket: systemd's, or one of our own.
#pragma once

#include "base/error.h"

bool listener_open(struct error *error);
void listener_close(void);
