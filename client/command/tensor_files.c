#include "client/command/tensor_files.h"

#include "client/command/paths.h"
#include "read/npy.h"
#include "read/onnx.h"

#include <string.h>
#include <unistd.h>

// Both a name and a path may hold an equals sign. Returns the name's index, or -1.
static int split_name(struct arena *arena, const char *word, const word_list *names,
                      const char **file)
{
    for (const char *sign = word; (sign = strchr(sign, '=')); sign++) {
        int index = word_index(names, arena_string(arena, word, (size_t)(sign - word)));
        *file = sign + 1;
        if (index >= 0)
            return index;
    }
    *file = word;
    return -1;
}

// Whether a word with an equals sign, but no known name before it, is a path as it stands.
static bool is_path(struct arena *arena, const char *word)
{
    const char *slash = strrchr(word, '/');
    if (!strchr(word, '=') || access(word, F_OK) == 0)
        return true;
    return slash && access(arena_string(arena, word, (size_t)(slash - word)), F_OK) == 0;
}

static bool assign_named(struct arena *arena, const char *word, const word_list *names,
                         int in_order, const char **files, word_list *unnamed, struct error *error)
{
    const char *file;
    int index = split_name(arena, word, names, &file);
    if (index >= 0 && files[index])
        return fail(error, ERROR_BAD_REQUEST, "'%s' is given twice", names->items[index]);
    if (index >= 0) {
        files[index] = file;
    } else if (is_path(arena, word)) {
        list_push(arena, unnamed, word);
    } else {
        const char *name = arena_string(arena, word, strcspn(word, "="));
        const char *all = arena_printf(arena, "; there are: %s",
                                       join_words(arena, &(word_list){names->items, in_order, 0}));
        return fail(error, ERROR_BAD_REQUEST, "none is named '%s'%s", name,
                    suggestion(arena, name, names, all));
    }
    return true;
}

const char **assign_files(const struct arguments *arguments, enum option_id option,
                          const word_list *names, int in_order, struct error *error)
{
    struct arena *arena = arguments->arena;
    const char **files = arena_new(arena, const char *, (size_t)names->count + 1);
    word_list unnamed = {0};
    bool ok = true;
    list_each (word, &arguments->values[option])
        ok = ok && assign_named(arena, *word, names, in_order, files, &unnamed, error);
    int next = 0;
    for (int i = 0; i < in_order && next < unnamed.count; i++)
        if (!files[i])
            files[i] = unnamed.items[next++];
    if (ok && next < unnamed.count)
        ok = fail(error, ERROR_BAD_REQUEST, "%s is one file too many; the graph has: %s",
                  unnamed.items[next], join_words(arena, &(word_list){names->items, in_order, 0}));
    return ok || fail_in(error, "--%s", option_entries[option].name) ? files : NULL;
}

bool read_tensor_file(const char *path, struct array *array, struct error *error)
{
    struct opened opened = {0};
    struct model owner = {0};
    opened_serve(&opened, &owner);
    bool ok = opened_open(&opened, path, error) &&
              (has_extension(path, ".pb") ? onnx_read_tensor(&owner, &opened.file, array, error)
                                          : npy_read(&opened.file, array, error));
    model_free(&owner);
    opened_close(&opened);
    return ok || fail_in(error, "%s", path);
}
