// The files that are written from the command's catalog. Each goes to standard output.
#pragma once

#include "client/command/catalog.h"

#define NOTICE "Written by `make manual` from client/command/catalog.c."
#define each_command(command)                                                                      \
    for (const struct command_entry *command = command_entries;                                    \
         command < command_entries + COMMAND_COUNT; command++)
#define each_option(option, command)                                                               \
    for (const struct option_entry *option = option_entries;                                       \
         option < option_entries + OPTION_COUNT; option++)                                         \
        if (command_takes(command, (int)(option - option_entries)))

void print_man_page(void);
void print_bash_completion(void);
void print_zsh_completion(void);
void print_fish_completion(void);
