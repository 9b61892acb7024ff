// The protocol's methods. Most become a call to the executor.
#pragma once

#include "daemon/front/connection.h"

// Sees to a reply, now or later, unless it returns false.
bool method_serve(const struct ticket *ticket, const struct request *request, struct error *error);
