// Errors are values: a code from the protocol and a message, set where they arise.
#pragma once

#include <stdarg.h>
#include <stdbool.h>

enum error_code {
    ERROR_NONE,
    ERROR_BAD_REQUEST,
    ERROR_INVALID_GRAPH,
    ERROR_UNSUPPORTED,
    ERROR_NEEDS_CONSTANT,
    ERROR_LIMIT_EXCEEDED,
    ERROR_BUSY,
    ERROR_PERMISSION_DENIED,
    ERROR_NOT_CACHED,
    ERROR_COMPILE_FAILED,
    ERROR_DEADLINE_EXCEEDED,
    ERROR_DEVICE_LOST,
    ERROR_INTERNAL,
    ERROR_NEEDS_FILES,
    ERROR_TOO_SMALL,
    ERROR_STATE_LOST,
};

enum { ERROR_MESSAGE_SIZE = 2048 };

struct error {
    enum error_code code;
    char message[ERROR_MESSAGE_SIZE];
};

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

// Sets the error and returns false, for `return fail(...)`.
bool fail(struct error *error, enum error_code code, const char *format, ...) PRINTF_LIKE(3);
bool fail_with(struct error *error, enum error_code code, const char *format, va_list args)
    __attribute__((format(printf, 3, 0)));

// Puts "<context>: " before the message and returns false.
bool fail_in(struct error *error, const char *format, ...) PRINTF_LIKE(2);

const char *error_code_name(enum error_code code);
// Unknown names, as a later release may send, give ERROR_INTERNAL.
enum error_code error_code_from_name(const char *name);
