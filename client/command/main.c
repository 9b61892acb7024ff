#include "client/command/commands.h"
#include "client/command/terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static command_function *const functions[COMMAND_COUNT] = {
    [COMMAND_RUN] = command_run,
    [COMMAND_BENCH] = command_bench,
    [COMMAND_EXPLAIN] = command_explain,
    [COMMAND_VERIFY] = command_verify,
    [COMMAND_PRECOMPILE] = command_precompile,
    [COMMAND_CONVERT] = command_convert,
    [COMMAND_CACHE] = command_cache,
    [COMMAND_STATUS] = command_status,
    [COMMAND_DEVICES] = command_devices,
    [COMMAND_DOCTOR] = command_doctor,
};

bool is_refusal(const struct error *error)
{
    switch (error->code) {
    case ERROR_BAD_REQUEST:
    case ERROR_INVALID_GRAPH:
    case ERROR_UNSUPPORTED:
    case ERROR_NEEDS_CONSTANT:
    case ERROR_LIMIT_EXCEEDED:
    case ERROR_PERMISSION_DENIED:
    case ERROR_NOT_CACHED:
        return true;
    default:
        return false;
    }
}

static bool find_command(struct arguments *arguments, const char *name, struct error *error)
{
    struct arena *arena = arguments->arena;
    word_list names = {0};
    for (int i = 0; i < COMMAND_COUNT; i++)
        list_push(arena, &names, command_entries[i].name);
    int index = word_index(&names, name);
    if (index >= 0) {
        arguments->command = &command_entries[index];
        return true;
    }
    list_push(arena, &names, "--help");
    list_push(arena, &names, "--version");
    const char *advice = name[0] == '-' ? "; the command comes first, as in `opfuse run --help`"
                                        : "; `opfuse --help` lists them";
    fail(error, ERROR_BAD_REQUEST, "'%s' is not a command%s", name,
         suggestion(arena, name, &names, advice));
    return false;
}

static bool run_command(struct arena *arena, const char *name, const word_list *words,
                        struct error *error)
{
    struct arguments arguments = {.arena = arena};
    if (!find_command(&arguments, name, error) || !arguments_parse(&arguments, words, error))
        return false;
    if (option_text(&arguments, OPTION_HELP)) {
        help_command(arguments.command);
        return true;
    }
    return arguments_check_operands(&arguments, error) &&
           functions[arguments.command - command_entries](&arguments, error);
}

static bool dispatch(struct arena *arena, int argc, const char **argv, struct error *error)
{
    if (argc < 2)
        return fail(error, ERROR_BAD_REQUEST, "name a command; `opfuse --help` lists them");
    bool wants_help =
        !strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");
    if (wants_help && argc > 2)
        return run_command(arena, argv[2], &(word_list){(const char *[]){"--help"}, 1, 1}, error);
    if (wants_help)
        help_overview();
    else if (strcmp(argv[1], "--version") == 0)
        puts("opfuse " OPFUSE_VERSION);
    else
        return run_command(arena, argv[1], &(word_list){argv + 2, argc - 2, argc - 2}, error);
    return true;
}

int main(int argc, char **argv)
{
    static struct arena arena;
    struct error error;
    bool ok = dispatch(&arena, argc, (const char **)argv, &error);
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = fail(&error, ERROR_INTERNAL, "cannot write the results: %s", strerror(errno));
    if (!ok)
        report(&error);
    return ok ? EXIT_SUCCESS : is_refusal(&error) ? 2 : EXIT_FAILURE;
}
