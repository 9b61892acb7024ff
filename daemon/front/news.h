// What the executor says of its own accord: of sessions, plans and workspaces.
#pragma once

#include "proto/decode.h"

void news_take(const msgpack_object *news);
