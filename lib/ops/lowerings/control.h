#pragma once

#include "ops/lowerings.h"

lowering_function lower_if, lower_loop, lower_scan, lower_rnn;
