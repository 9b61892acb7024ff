// Names the graph that a request asks for, without reading it.
#pragma once

#include "daemon/helper/sources.h"

// Of its files and of what it makes of them. Empty for a document, and for files with no stamp.
struct digest stamp_of_request(const struct sources *sources, const msgpack_object *request);
