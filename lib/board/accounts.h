// Who may open a GPU's nodes, and how to let them.
#pragma once

#include "board/finding.h"
#include "board/gpus.h"

#define SERVICE_USER "opfuse"

bool running_as_service(struct arena *arena);
// By the node's mode and the account's groups. False if there is no such account.
bool service_is_refused(struct arena *arena, const char *node);

// For the service's account, or else this process's, which it does not name.
struct finding node_is_forbidden(struct arena *arena, const struct gpu *gpu, const char *node,
                                 bool to_service);
