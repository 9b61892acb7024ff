// Operators that select elements, so that a size depends on data.
#pragma once

#include "ops/call.h"

struct node *lower_non_zero(struct call *call);
struct node *lower_compress(struct call *call);
struct node *lower_non_max_suppression(struct call *call);
