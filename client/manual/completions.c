#include "client/manual/generate.h"

#include <stdio.h>
#include <string.h>

static void print_replacing(const char *text, char special, const char *instead)
{
    for (; *text; text++)
        fputs(*text == special ? instead : (char[]){*text, '\0'}, stdout);
}

static void print_words(const char *barred)
{
    print_replacing(barred, '|', " ");
}

enum kind { SWITCH, TEXT, WORDS, FILES, FOLDERS };

static enum kind kind_of(const char *value)
{
    if (!value)
        return SWITCH;
    if (strchr(value, '|'))
        return WORDS;
    return strstr(value, "FILE") ? FILES : strstr(value, "DIR") ? FOLDERS : TEXT;
}

static void bash_value(const struct option_entry *option)
{
    enum kind kind = kind_of(option->value);
    printf("    --%s", option->name);
    if (option->letter)
        printf(" | -%c", option->letter);
    printf(") %s", kind == FILES ? "_opfuse_paths -f" : kind == FOLDERS ? "_opfuse_paths -d" : "");
    if (kind == WORDS || kind == TEXT) {
        printf("_opfuse_words '");
        print_words(kind == WORDS ? option->value : "");
        putchar('\'');
    }
    puts(" ;;");
}

static void bash_command(const struct command_entry *command)
{
    printf("    %s)\n        options='", command->name);
    each_option (option, command)
        printf(" --%s", option->name);
    printf("'\n");
    if (command->words) {
        printf("        first='");
        print_words(command->words);
        puts("'");
    }
    puts(command->most ? "        ;;" : "        current=${current:--}\n        ;;");
}

void print_bash_completion(void)
{
    puts("# " NOTICE "\n\n_opfuse_words() {\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$1\" -- \"$current\")\n}\n\n"
         "_opfuse_paths() {\n    compopt -o filenames 2>/dev/null\n"
         "    mapfile -t COMPREPLY < <(compgen \"$1\" -- \"$current\")\n}\n\n"
         "_opfuse_operand() {\n    local options='' first=''\n    case ${COMP_WORDS[1]} in");
    each_command (command)
        bash_command(command);
    puts("    esac\n    if [[ $current == -* ]]; then\n        _opfuse_words \"$options\"\n"
         "    elif [[ $first && $COMP_CWORD == 2 ]]; then\n        _opfuse_words \"$first\"\n"
         "    else\n        _opfuse_paths -f\n    fi\n}\n\n_opfuse() {\n"
         "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
         "    # Bash splits NAME=FILE into three words.\n"
         "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    [[ $current == = ]] && current=\n    [[ $COMP_CWORD == 1 ]] && previous=help\n"
         "    case $previous in");
    printf("    help) _opfuse_words '--help --version");
    each_command (command)
        printf(" %s", command->name);
    puts("' ;;");
    for (int i = 0; i < OPTION_COUNT; i++)
        if (option_entries[i].value)
            bash_value(&option_entries[i]);
    puts("    *) _opfuse_operand ;;\n    esac\n}\n\ncomplete -F _opfuse opfuse");
}

// Within single quotes, which nothing can escape in zsh, so a typographic one stands in.
static void print_description(const char *text)
{
    print_replacing(text, '\'', "’");
}

static void zsh_option(const struct option_entry *option, const char *dashes, const char *name)
{
    static const char *const actions[] = {"", ":value: ", ":value:(", ":file:_opfuse_files",
                                          ":folder:_files -/"};
    enum kind kind = kind_of(option->value);
    printf(" \\\n        '*%s%s%s[", dashes, name, !option->value ? "" : dashes[1] ? "=" : "+");
    print_description(option->help);
    printf("]%s", actions[kind]);
    print_words(kind == WORDS ? option->value : "");
    fputs(kind == WORDS ? ")'" : "'", stdout);
}

static void zsh_command(const struct command_entry *command)
{
    printf("%s)\n    _arguments", command->name);
    each_option (option, command) {
        zsh_option(option, "--", option->name);
        if (option->letter)
            zsh_option(option, "-", (char[]){option->letter, '\0'});
    }
    if (command->words) {
        printf(" \\\n        '1:action:(");
        print_words(command->words);
        printf(")'");
    }
    puts(command->most ? " \\\n        '*:file:_files'\n    ;;" : "\n    ;;");
}

void print_zsh_completion(void)
{
    puts("#compdef opfuse\n# " NOTICE
         "\n\n_opfuse_files() {\n    compset -P '*='\n    _files\n}\n\n"
         "if ((CURRENT == 2)); then\n    local -a choices=(");
    each_command (command)
        printf("        '%s:", command->name), print_description(command->summary), puts("'");
    puts("    )\n    _describe command choices\n    return\nfi\nshift words\n((CURRENT--))\n"
         "case $words[1] in");
    each_command (command)
        zsh_command(command);
    puts("esac");
}

static void fish_option(const struct option_entry *option)
{
    static const char *const actions[] = {"", " -x", " -x -a '", " -r -F",
                                          " -x -a '(__fish_complete_directories)'"};
    enum kind kind = kind_of(option->value);
    printf("complete -c opfuse -n '__fish_seen_subcommand_from");
    each_command (command)
        if (command_takes(command, (int)(option - option_entries)))
            printf(" %s", command->name);
    printf("' -l %s", option->name);
    if (option->letter)
        printf(" -s %c", option->letter);
    fputs(actions[kind], stdout);
    print_words(kind == WORDS ? option->value : "");
    fputs(kind == WORDS ? "' -d '" : " -d '", stdout);
    print_description(option->help);
    puts("'");
}

void print_fish_completion(void)
{
    puts("# " NOTICE);
    each_command (command) {
        printf("complete -c opfuse -n __fish_use_subcommand -f -a %s -d '", command->name);
        print_description(command->summary);
        puts("'");
        if (!command->words)
            continue;
        printf("complete -c opfuse -n '__fish_prev_arg_in %s' -f -a '", command->name);
        print_words(command->words);
        puts("'");
    }
    for (int i = 0; i < OPTION_COUNT; i++)
        fish_option(&option_entries[i]);
}
