#include "client/command/advice.h"

#include "base/text.h"
#include "proto/advice.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

static void append_word(struct text *text, const char *word)
{
    bool is_plain = true;
    for (const char *at = word; *at; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("_-./:@", *at);
    text_append(text, is_plain ? "" : "'");
    for (const char *at = word; *at; at++)
        text_append(text, *at == '\'' ? "'\\''" : (char[]){*at, '\0'});
    text_append(text, is_plain ? "" : "'");
}

void advise_in_options(struct arena *arena, struct error *error)
{
    static const char mark[] = CUT_ADVICE CUT_ON_THE_SOCKET;
    const char *last = NULL;
    for (const char *at = error->message; (at = strstr(at, mark)); at++)
        last = at;
    json_t *names = last ? json_loads(last + strlen(mark), 0, NULL) : NULL;
    if (!names)
        return;
    struct text text = {.arena = arena};
    text_printf(&text, "%.*s" CUT_ADVICE "give", (int)(last - error->message), error->message);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        enum { ROOM = ERROR_MESSAGE_SIZE - 256 }; // the rest is for the file's name
        struct text option = {.arena = arena};
        text_append(&option, name && *name == '-' ? " --outputs=" : " --outputs ");
        append_word(&option, name ? name : "");
        if (text.length + option.length < ROOM)
            text_append(&text, text_string(&option));
    }
    json_decref(names);
    fail(error, error->code, "%s", text_string(&text));
}
