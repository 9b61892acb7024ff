#include "client/command/variants.h"

#include "base/utf8.h"
#include "client/command/paths.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

word_list variant_words(struct arena *arena, const char *line)
{
    word_list words = {0};
    while (*(line += strspn(line, " \t")) && *line != '#') {
        char *word = arena_alloc(arena, strlen(line) + 1, 1), *end = word, quote = 0;
        for (; *line && (quote || !strchr(" \t", *line)); line++) {
            if (quote ? *line == quote : *line == '"' || *line == '\'')
                quote = (char)(quote ? 0 : *line);
            else
                *end++ = *line;
        }
        list_push(arena, &words, word);
    }
    return words;
}

bool variant_parse(struct arguments *variant, const char *path, const word_list *words,
                   struct error *error)
{
    static const uint64_t allowed =
        1U << OPTION_SHAPE | 1U << OPTION_OPEN | 1U << OPTION_STATE | 1U << OPTION_OUTPUTS |
        1U << OPTION_INPUT | 1U << OPTION_PRECISION | 1U << OPTION_NO_FUSE | 1U << OPTION_FRAME;
    struct arguments own = {.arena = variant->arena, .command = variant->command};
    if (!arguments_parse(&own, words, error))
        return false;
    if (own.operands.count)
        return fail(error, ERROR_BAD_REQUEST,
                    "'%s' is no option; write, say, --shape x=1x3x224x224", own.operands.items[0]);
    for (int option = 0; option < OPTION_COUNT; option++) {
        if (own.values[option].count && !(allowed >> option & 1))
            return fail(error, ERROR_BAD_REQUEST, "--%s belongs on the command line",
                        option_entries[option].name);
        if (own.values[option].count)
            variant->values[option] = own.values[option];
    }
    int folder_length = (int)(basename(path) - path);
    list_each (word, &own.values[OPTION_INPUT]) {
        const char *sign = strrchr(*word, '='), *name = sign ? sign + 1 : *word;
        *word = arena_printf(own.arena, "%.*s%.*s%s", (int)(name - *word), *word,
                             *name == '/' ? 0 : folder_length, path, name);
    }
    return true;
}

const char *variants_read(struct arena *arena, const char *path, struct error *error)
{
    struct stat status;
    struct file_bytes file;
    if (stat(path, &status) != 0 || status.st_size == 0)
        return "";
    char *text = file_read_path(path, &file, error)
                     ? utf8_from_file_bytes(file.bytes, file.size, error)
                     : NULL;
    const char *copy = text ? arena_printf(arena, "%s", text) : NULL;
    free(text);
    file_free(&file);
    return copy;
}
