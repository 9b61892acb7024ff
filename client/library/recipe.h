// A load's request, kept so that it can be sent again after a reconnect.
#pragma once

#include "client/library/client.h"

struct recipe {
    struct tree tree; // owns all of the request but its descriptor
    struct model_request request;
    const void **given; // the caller's data for each value, during the first load
};

// Takes over the descriptor, which is -1 with the error set where it could not be had.
struct recipe *recipe_new(opfuse_client *client, int fd, const char *path,
                          const opfuse_load_options *options, struct error *error);
// Accepts NULL.
void recipe_free(struct recipe *recipe);
