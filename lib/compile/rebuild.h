// A compile helper's other job: new binaries for an executable that the driver cannot use.
#pragma once

#include "compile/compile.h"

// As compile_graph, but from the source in an executable, whose descriptor stays the caller's. Of
// the request it reads no graph, and of the options only `plain`. Of the result it reads `hash`,
// and sets `plan`, `compiled` and `executable_fd`.
bool rebuild_executable(struct arena *arena, const struct compile_request *request, int fd,
                        struct compile_result *result, struct error *error);
