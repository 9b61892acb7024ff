#include "daemon/log.h"

#include "proto/scan.h"

#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TEXT_BYTES = ERROR_MESSAGE_SIZE + 512, ESCAPE_BYTES = 4, PREFIX_BYTES = 16 };

static int least_urgent = LOG_INFO;

void log_keep_up_to(int priority)
{
    least_urgent = priority;
}

static bool writes_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    char own[48];
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, own) == 0;
}

void log_line(int priority, const char *format, ...)
{
    // A reader that has stalled must not stall the daemon.
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (priority > least_urgent || poll(&stream, 1, 0) == 0)
        return;
    char text[TEXT_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    char line[PREFIX_BYTES + TEXT_BYTES * ESCAPE_BYTES];
    int length = writes_to_journal() ? snprintf(line, PREFIX_BYTES, "<%d>", priority)
                                     : snprintf(line, PREFIX_BYTES, "opfused: ");
    for (const char *at = text; *at;) {
        size_t size = printable_length(at);
        if (size)
            length += snprintf(line + length, size + 1, "%.*s", (int)size, at);
        else
            length += snprintf(line + length, ESCAPE_BYTES + 1, "\\x%02x", (unsigned char)*at);
        at += size ? size : 1;
    }
    line[length++] = '\n';
    fwrite(line, 1, (size_t)length, stderr);
}
