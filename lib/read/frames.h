// Has inputs of a model take camera frames, by putting a PrepareFrame node before each.
#pragma once

#include "read/model.h"

// `frames` is a load's parameter. Each such input keeps its name, and what the model read by that
// name becomes NAME.prepared. Sets `model->frames` to the settings by input, with their defaults
// filled in, and with what maps a box back to the frame.
bool model_take_frames(struct model *model, const msgpack_object *frames, struct error *error);
