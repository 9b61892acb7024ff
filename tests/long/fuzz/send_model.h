#pragma once

#include "read/model.h"

// Reads a graph and, if that succeeds, edits and packs it as a load would.
void send_model(enum model_format format, const uint8_t *bytes, size_t size);
