// Prints the command's man page or a shell's completion, from the catalog. `make manual` runs it.
#include "client/manual/generate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } files[] = {{"opfuse.1", print_man_page},
                 {"opfuse.bash", print_bash_completion},
                 {"_opfuse", print_zsh_completion},
                 {"opfuse.fish", print_fish_completion}};
    for (size_t i = 0; argc == 2 && i < sizeof files / sizeof *files; i++)
        if (strcmp(argv[1], files[i].name) == 0) {
            files[i].print();
            return EXIT_SUCCESS;
        }
    fputs("Usage: generate opfuse.1|opfuse.bash|_opfuse|opfuse.fish\n", stderr);
    return EXIT_FAILURE;
}
