#include "client/command/frames.h"

#include "read/frames.h"

#include <math.h>
#include <string.h>

static msgpack_object number_or_word(const char *text)
{
    double number;
    if (!parse_number(text, &number))
        return tree_string(text);
    return fabs(number) < 1e9 && number == rint(number) ? tree_int((int64_t)number)
                                                        : tree_float(number);
}

// Colons part the channels' values.
static msgpack_object setting(struct arena *arena, struct tree *tree, const char *text)
{
    word_list parts = split_words(arena, text, ":");
    msgpack_object list = tree_array(tree, (size_t)parts.count);
    list_each (part, &parts)
        tree_push(&list, number_or_word(*part));
    return parts.count == 1 ? number_or_word(text) : list;
}

// A name may hold colons and commas, so it ends at the first sign that a size follows.
static const char *after_name(const char *word)
{
    const char *sign = strchr(word, '=');
    const char *colon = sign ? sign + 1 + strcspn(sign + 1, ":=,") : NULL;
    bool is_named = colon && *colon == ':' && colon[1 + strspn(colon + 1, "0123456789")] == 'x';
    return is_named ? sign + 1 : word;
}

static bool add_frame(struct arena *arena, struct tree *tree, const char *word,
                      msgpack_object *frames, struct error *error)
{
    const char *rest = after_name(word);
    word_list parts = split_words(arena, rest, ",");
    word_list head = split_words(arena, parts.count ? parts.items[0] : "", ":");
    struct shape size;
    if (head.count != 2 || !parse_dimensions(head.items[1], &size) || size.rank != 2)
        return fail(error, ERROR_BAD_REQUEST, "write it as [NAME=]nv12:1920x1080[,KEY=VALUE...]");
    msgpack_object map = tree_map(tree, 3);
    tree_add(&map, "format", tree_string(head.items[0]));
    tree_add(&map, "width", tree_int(size.dims[0]));
    tree_add(&map, "height", tree_int(size.dims[1]));
    for (int i = 1; i < parts.count; i++) {
        const char *part = parts.items[i], *sign = strchr(part, '=');
        if (!sign)
            return fail(error, ERROR_BAD_REQUEST, "write '%s' as KEY=VALUE, like fit=letterbox",
                        part);
        tree_set(tree, &map, arena_string(arena, part, (size_t)(sign - part)),
                 setting(arena, tree, sign + 1));
    }
    tree_set(tree, frames, rest == word ? "" : arena_string(arena, word, (size_t)(rest - word - 1)),
             map);
    return true;
}

bool take_frames(const struct arguments *arguments, struct model *model, msgpack_object *frames,
                 struct error *error)
{
    const word_list *words = &arguments->values[OPTION_FRAME];
    if (!words->count)
        return true;
    *frames = tree_map(&model->tree, 0);
    list_each (word, words)
        if (!add_frame(arguments->arena, &model->tree, *word, frames, error))
            return fail_in(error, "--frame %s", *word);
    return tree_check(&model->tree, error) && model_take_frames(model, frames, error);
}
