#include "daemon/helper/state.h"

#include <string.h>

struct expansion {
    struct model *model;
    struct table paired; // the outputs' names
    LIST(msgpack_object_kv) pairs;
};

// NULL unless the name has exactly one.
static const char *star_in(const char *name)
{
    const char *star = strchr(name, '*');
    return star && !strchr(star + 1, '*') ? star : NULL;
}

// Lowering refuses a name that the graph lacks.
static bool add_pair(struct expansion *expansion, const char *output, const char *input,
                     struct error *error)
{
    const char *earlier = table_get(&expansion->paired, output, strlen(output));
    if (earlier)
        return strcmp(earlier, input) == 0 ||
               fail(error, ERROR_BAD_REQUEST, "\"state\" names the output '%.200s' twice", output);
    table_put(&expansion->paired, output, strlen(output), (char *)input);
    list_push(&expansion->model->arena, &expansion->pairs,
              (msgpack_object_kv){tree_string(output), tree_string(input)});
    return true;
}

static bool add_matches(struct expansion *expansion, const char *pattern, const char *input,
                        struct error *error)
{
    struct model *model = expansion->model;
    const msgpack_object *outputs = map_get(&model->document, "outputs");
    const char *suffix = star_in(pattern) + 1, *star = star_in(input);
    size_t prefix = (size_t)(suffix - 1 - pattern), fixed = prefix + strlen(suffix);
    bool has_match = false;
    for (size_t i = 0; i < tree_count(outputs); i++) {
        const char *name = tree_to_string(&model->tree, tree_at(outputs, i));
        size_t length = strlen(name);
        if (length < fixed || strncmp(name, pattern, prefix) != 0 ||
            strcmp(name + length - strlen(suffix), suffix) != 0)
            continue;
        has_match = true;
        if (!add_pair(expansion, name,
                      arena_printf(&model->arena, "%.*s%.*s%s", (int)(star - input), input,
                                   (int)(length - fixed), name + prefix, star + 1),
                      error))
            return false;
    }
    return has_match ||
           fail(error, ERROR_BAD_REQUEST, "no output matches '%.200s' in \"state\"", pattern);
}

bool expand_state(struct model *model, const msgpack_object *given, msgpack_object *pairs,
                  struct error *error)
{
    struct expansion expansion = {model, .paired.arena = &model->arena};
    for (uint32_t i = 0; given && i < given->via.map.size; i++) {
        const char *output = tree_to_string(&model->tree, &given->via.map.ptr[i].key);
        const char *input = tree_to_string(&model->tree, &given->via.map.ptr[i].val);
        if (strlen(output) != given->via.map.ptr[i].key.via.str.size ||
            strlen(input) != given->via.map.ptr[i].val.via.str.size)
            return fail(error, ERROR_BAD_REQUEST, "a name in \"state\" holds a NUL");
        if (!(star_in(output) && star_in(input) ? add_matches : add_pair)(&expansion, output, input,
                                                                          error))
            return false;
    }
    *pairs = (msgpack_object){MSGPACK_OBJECT_MAP,
                              .via.map = {(uint32_t)expansion.pairs.count, expansion.pairs.items}};
    return true;
}
