// Asking which of a model's nodes the daemon cannot run.
#include "client/library/client.h"

#include <stdlib.h>

struct survey {
    opfuse_survey shown;
    struct tree tree;
};

static bool read_survey(struct survey *survey, const msgpack_object *result, struct error *error)
{
    struct tree *tree = &survey->tree;
    const msgpack_object *list = map_get(result, "obstacles");
    opfuse_obstacle *obstacles = tree_alloc(tree, tree_count(list), sizeof *obstacles);
    for (size_t i = 0; obstacles && i < tree_count(list); i++) {
        const msgpack_object *map = tree_at(list, i);
        obstacles[i] =
            (opfuse_obstacle){(size_t)map_int(map, "node", 0), tree_text(tree, map, "name"),
                              tree_text(tree, map, "reason")};
    }
    survey->shown = (opfuse_survey){obstacles, tree_count(list), map_int(result, "flops", -1),
                                    map_int(result, "port_bytes", -1)};
    return tree_check(tree, error);
}

opfuse_status opfuse_survey_fd(opfuse_client *client, int fd, const opfuse_load_options *options,
                               opfuse_survey **made)
{
    struct error *error = last_error();
    struct survey *survey = calloc(1, sizeof *survey);
    struct reply reply = {0};
    *made = NULL;
    if (!survey)
        return status_of(fail(error, ERROR_INTERNAL, "out of memory"), client);
    if (ask_about_model(client, "survey", fd, options, &reply, error) &&
        read_survey(survey, reply.result, error))
        *made = &survey->shown;
    else
        opfuse_survey_free(&survey->shown);
    reply_free(&reply);
    return status_of(*made, client);
}

void opfuse_survey_free(opfuse_survey *shown)
{
    struct survey *survey = (struct survey *)shown;
    if (survey)
        tree_free(&survey->tree);
    free(survey);
}
