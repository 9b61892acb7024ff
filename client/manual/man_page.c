#include "client/manual/generate.h"

#include <stdio.h>

static void man_text(const char *text)
{
    bool quoted = false;
    for (; *text; text++) {
        if (*text == '`')
            fputs((quoted = !quoted) ? "\\fB" : "\\fR", stdout);
        else
            printf(*text == '-' ? "\\%c" : "%c", *text);
    }
}

static void man_line(const char *text)
{
    man_text(text);
    putchar('\n');
}

static void man_option(const struct option_entry *option)
{
    char line[100];
    int length = option->letter ? sprintf(line, "`-%c`, ", option->letter) : 0;
    sprintf(line + length, "`--%s`%s%s%s", option->name, option->value ? " \\fI" : "",
            option->value ? option->value : "", option->value ? "\\fR" : "");
    puts(".TP");
    man_line(line);
    man_line(option->help);
}

static void man_command(const struct command_entry *command)
{
    printf(".SS opfuse %s%s%s\n", command->name, *command->operands ? " " : "", command->operands);
    man_line(command->description);
    printf(".PP\nOptions:");
    each_option (option, command) {
        man_text(" --");
        man_text(option->name);
    }
    puts("\n.PP\n.RS\n.EX");
    for (int i = 0; i < MAX_EXAMPLES && command->examples[i]; i++)
        man_line(command->examples[i]);
    puts(".EE\n.RE");
}

void print_man_page(void)
{
    puts(".\\\" " NOTICE "\n.TH OPFUSE 1 \"\" \"opfuse @VERSION@\"\n.nh\n.ad l\n.SH NAME\n"
         "opfuse \\- run ONNX models and operator graphs on an OpenCL device\n.SH SYNOPSIS\n"
         ".B opfuse\n.I COMMAND\n.RI [ OPTION ]...\n.br\n.B opfuse\n"
         ".BR \\-\\-help | \\-\\-version\n.SH DESCRIPTION\nThe command of\n.BR opfused (8),\n"
         "which fuses graphs, compiles and caches their kernels, and runs them.\n.PP");
    man_line(about_daemons);
    puts(".SH COMMANDS");
    each_command (command)
        man_command(command);
    puts(".SH OPTIONS");
    for (int i = 0; i < OPTION_COUNT; i++) {
        if (i > 0 && option_entries[i].heading)
            printf(".SS %s\n", option_entries[i].heading);
        man_option(&option_entries[i]);
    }
    puts(".SH ENVIRONMENT\n.TP\n.BR OPFUSE_SOCKET \", \" OPFUSE_CACHE_DIR \", \" OPFUSE_DEVICE\n"
         "Stand in for the daemon options, which outrank them.\n.TP\n.B XDG_CACHE_HOME\n"
         "Replaces ~/.cache.\n.TP\n.B NO_COLOR\nTurns off colour.\n.SH EXIT STATUS");
    man_line(about_exit_status);
    puts(".SH SEE ALSO\n.BR opfused (8),\n.BR opfused.conf (5)");
}
