// Every command and option. Parsing, help, completion and the man page all come from here.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum option_id {
    OPTION_INPUT,
    OPTION_OUTPUT,
    OPTION_EXPECT,
    OPTION_TOLERANCE,
    OPTION_RUNS,
    OPTION_PROFILE,
    OPTION_TRACE,
    OPTION_JSON,
    OPTION_PROMETHEUS,
    OPTION_SOURCE,
    OPTION_DOT,
    OPTION_TARGET,
    OPTION_TUNE,
    OPTION_DEVICE_OPTIONAL,
    OPTION_TUNING,
    OPTION_MAX_BYTES,
    OPTION_ALL,
    OPTION_SETUP_ONLY,
    OPTION_TIMEOUT,
    OPTION_SHAPE,
    OPTION_OPEN,
    OPTION_STATE,
    OPTION_FRAME,
    OPTION_OUTPUTS,
    OPTION_PRECISION,
    OPTION_NO_FUSE,
    OPTION_CACHE_ONLY,
    OPTION_SIZE,
    OPTION_CROP,
    OPTION_MEAN,
    OPTION_SCALE,
    OPTION_BGR,
    OPTION_SOCKET,
    OPTION_CACHE_DIR,
    OPTION_DEVICE,
    OPTION_CONFIG,
    OPTION_HELP,
    OPTION_COUNT,
};

struct option_entry {
    const char *name;
    // The placeholder, or NULL for a switch. Completion offers paths for one that ends in FILE or
    // DIR, and the words of one that has bars.
    const char *value;
    const char *help;
    char letter;
    const char *heading; // of the group that this option starts
};

enum command_id {
    COMMAND_RUN,
    COMMAND_BENCH,
    COMMAND_EXPLAIN,
    COMMAND_VERIFY,
    COMMAND_PRECOMPILE,
    COMMAND_CONVERT,
    COMMAND_CACHE,
    COMMAND_STATUS,
    COMMAND_DEVICES,
    COMMAND_DOCTOR,
    COMMAND_COUNT,
};

enum { MAX_EXAMPLES = 4, ANY_NUMBER = 1 << 30 };

struct command_entry {
    const char *name, *operands;
    int least, most;   // operands
    const char *words; // the choices of the first operand, between bars; may be NULL
    uint64_t options;  // a bit for each option_id
    const char *summary, *description;
    const char *examples[MAX_EXAMPLES];
};

extern const struct option_entry option_entries[OPTION_COUNT];
extern const struct command_entry command_entries[COMMAND_COUNT];
// Paragraphs that hold for all commands.
extern const char about_daemons[], about_exit_status[];

static inline bool command_takes(const struct command_entry *command, int option)
{
    return option == OPTION_HELP || (command->options >> option & 1);
}
