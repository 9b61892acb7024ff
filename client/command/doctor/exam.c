#include "client/command/doctor/exam.h"

#include "base/text.h"
#include "client/command/terminal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool continues_name(char next)
{
    return isalnum((unsigned char)next) || next == '_' || next == '-';
}

json_t *public_text(struct exam *exam, const char *text)
{
    struct text cleaned = {.arena = exam->arena};
    const char *home = getenv("HOME");
    size_t length = home ? strlen(home) : 0;
    while (length && home[length - 1] == '/')
        length--;
    for (const char *at = text; *at;) {
        bool is_home = length && strncmp(at, home, length) == 0 && !continues_name(at[length]);
        text_printf(&cleaned, "%c", is_home ? '~' : *at);
        at += is_home ? length : 1;
    }
    return json_string(printable(exam->arena, text_string(&cleaned)));
}

json_t *public_words(struct exam *exam, const char *text)
{
    json_t *list = json_array();
    word_list words = split_words(exam->arena, text, " ");
    list_each (word, &words)
        json_array_append_new(list, public_text(exam, *word));
    return list;
}

void exam_find(struct exam *exam, const char *cause, const char *subject, const char *text,
               const char *remedy)
{
    const char *line = arena_string(exam->arena, text, strcspn(text, "\n"));
    list_push(exam->arena, &exam->findings, finding_of(cause, subject, line, remedy));
}

int exam_problems(const struct exam *exam)
{
    int count = 0;
    list_each (finding, &exam->findings)
        count += !finding->is_harmless;
    return count;
}
