// Finds which graph, if any, is at fault for an executor's death.
//
// A graph is blamed only for what it did alone. Where several runs or jobs were at work together,
// all become suspects, which the next executor keeps apart.
#pragma once

#include "daemon/front/calls.h"
#include "daemon/front/supervisor.h"

struct findings blame_death(struct death death, const struct error *verdict);
