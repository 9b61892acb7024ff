#include "base/error.h"

#include "base/util.h"

#include <stdio.h>
#include <string.h>

static const char *const names[] = {
    [ERROR_NONE] = "none",
    [ERROR_BAD_REQUEST] = "bad_request",
    [ERROR_INVALID_GRAPH] = "invalid_graph",
    [ERROR_UNSUPPORTED] = "unsupported",
    [ERROR_NEEDS_CONSTANT] = "needs_constant",
    [ERROR_LIMIT_EXCEEDED] = "limit_exceeded",
    [ERROR_BUSY] = "busy",
    [ERROR_PERMISSION_DENIED] = "permission_denied",
    [ERROR_NOT_CACHED] = "not_cached",
    [ERROR_COMPILE_FAILED] = "compile_failed",
    [ERROR_DEADLINE_EXCEEDED] = "deadline_exceeded",
    [ERROR_DEVICE_LOST] = "device_lost",
    [ERROR_INTERNAL] = "internal",
    [ERROR_NEEDS_FILES] = "needs_files",
    [ERROR_TOO_SMALL] = "too_small",
    [ERROR_STATE_LOST] = "state_lost",
};

// A message cut inside a UTF-8 sequence would be refused by strict msgpack readers.
static void drop_cut_character(char *message)
{
    size_t end = strlen(message);
    if (end < ERROR_MESSAGE_SIZE - 1)
        return;
    while (end > 0 && (message[end - 1] & 0xc0) == 0x80)
        end--;
    if (end > 0 && (message[end - 1] & 0x80))
        end--;
    message[end] = '\0';
}

bool fail_with(struct error *error, enum error_code code, const char *format, va_list args)
{
    // The arguments may point into the old message.
    char message[ERROR_MESSAGE_SIZE] = "";
    vsnprintf(message, sizeof message, format, args);
    drop_cut_character(message);
    memcpy(error->message, message, sizeof message);
    error->code = code;
    return false;
}

bool fail(struct error *error, enum error_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fail_with(error, code, format, args);
    va_end(args);
    return false;
}

bool fail_in(struct error *error, const char *format, ...)
{
    struct error context;
    va_list args;
    va_start(args, format);
    fail_with(&context, error->code, format, args);
    va_end(args);
    return fail(error, error->code, "%s: %s", context.message, error->message);
}

const char *error_code_name(enum error_code code)
{
    return names[code];
}

enum error_code error_code_from_name(const char *name)
{
    for (size_t code = ERROR_BAD_REQUEST; code < COUNT_OF(names); code++)
        if (strcmp(names[code], name) == 0)
            return (enum error_code)code;
    return ERROR_INTERNAL;
}
