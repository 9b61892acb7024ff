// opfuse explain. The daemon writes the explanation.
#include "base/target.h"
#include "base/util.h"
#include "client/command/commands.h"
#include "client/command/job.h"
#include "client/command/sizes.h"
#include "client/command/terminal.h"

#include <string.h>

static const enum option_id formats[] = {OPTION_JSON, OPTION_SOURCE, OPTION_DOT};

static bool explain(struct job *job, struct error *error)
{
    // Graphviz writes only the first of several pictures to its output file.
    bool is_one_plan = option_text(job->arguments, OPTION_DOT) && !sizes_have_wide_range(job);
    if (is_one_plan && !sizes_settle(job, error))
        return false;
    struct tree *tree = &job->model.tree;
    msgpack_object keys = job_keys(job);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (option_text(job->arguments, formats[i]))
            tree_set(tree, &keys, "format", tree_string(option_entries[formats[i]].name));
    sizes_add_keys(job, &keys);
    progress_start("planning %s", job->path);
    if (!job_send(job, "explain", keys, error))
        return false;
    progress_stop();
    const char *text = tree_text(tree, job->reply.result, "text");
    if (option_text(job->arguments, OPTION_JSON))
        fputs(text, stdout);
    else
        print_lines(stdout, text);
    if (*text && text[strlen(text) - 1] != '\n')
        putchar('\n');
    return true;
}

static bool check_target(const struct arguments *arguments, struct error *error)
{
    const char *name = option_text(arguments, OPTION_TARGET);
    struct target target;
    if (!name || target_from_name(name, &target))
        return true;
    word_list names = {0};
    for (int i = 0; target_preset_name(i); i++)
        list_push(arguments->arena, &names, target_preset_name(i));
    return fail(error, ERROR_BAD_REQUEST, "there is no target '%s'%s", name,
                suggestion(arguments->arena, name, &names, "; `opfuse devices` lists them"));
}

bool command_explain(const struct arguments *arguments, struct error *error)
{
    int given = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        given += option_text(arguments, formats[i]) != NULL;
    if (given > 1)
        return fail(error, ERROR_BAD_REQUEST, "give only one of --json, --source and --dot");
    return check_target(arguments, error) && job_do(arguments, explain, error);
}
