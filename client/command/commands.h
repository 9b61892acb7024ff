// What each command does. False comes with an error, which main reports.
#pragma once

#include "client/command/arguments.h"

typedef bool command_function(const struct arguments *arguments, struct error *error);

command_function command_run, command_bench, command_explain, command_verify, command_precompile,
    command_convert, command_cache, command_status, command_devices, command_doctor;

// Whether the fault lies with the call, a file or the graph, which is exit status 2.
bool is_refusal(const struct error *error);

void help_overview(void);
void help_command(const struct command_entry *command);
