// The option --frame: [NAME=]FORMAT:WIDTHxHEIGHT[,KEY=VALUE...], with a load's other settings.
#pragma once

#include "client/command/arguments.h"
#include "read/model.h"

// Sets `frames` to the load's parameter, if the option is given, and changes the model's inputs as
// the daemon will.
bool take_frames(const struct arguments *arguments, struct model *model, msgpack_object *frames,
                 struct error *error);
