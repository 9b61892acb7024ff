// A plan's ports, as a load's result gives them.
#pragma once

#include "executable/plan.h"
#include "proto/message.h"

// Adds `inputs` and `outputs`, and any `state`.
void describe_ports(struct message *result, const struct plan *plan);
