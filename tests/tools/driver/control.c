// Settings, faults and the log: all that passes between a test and the driver.
#include "base/folder.h"
#include "tests/tools/driver/driver.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static _Thread_local int64_t delay_ns;

bool setting_text(const char *settings, const char *key, char value[VALUE_BYTES])
{
    bool found = false;
    size_t key_length = strlen(key);
    for (const char *at = settings; *(at += strspn(at, "; \n")); at += strcspn(at, ";\n")) {
        if (strncmp(at, key, key_length) != 0 || at[key_length] != '=')
            continue;
        const char *start = at + key_length + 1;
        snprintf(value, VALUE_BYTES, "%.*s", (int)strcspn(start, ";\n"), start);
        found = true;
    }
    return found;
}

int64_t setting_number(const char *settings, const char *key, int64_t otherwise)
{
    char value[VALUE_BYTES];
    return setting_text(settings, key, value) ? strtoll(value, NULL, 0) : otherwise;
}

static int open_control(const char *name, int flags)
{
    char path[PATH_MAX];
    const char *folder = getenv("OPFUSE_TEST_DRIVER");
    return folder && path_join(path, folder, name) ? open(path, flags | O_CLOEXEC, 0666) : -1;
}

static void read_text(int fd, char *text, size_t room)
{
    ssize_t size = pread(fd, text, room - 1, 0);
    text[size > 0 ? size : 0] = '\0';
}

void read_device_settings(char settings[SETTINGS_BYTES])
{
    const char *given = getenv("OPFUSE_TEST_DEVICE");
    int used = snprintf(settings, SETTINGS_BYTES, "%.2000s;", given ? given : "");
    int fd = open_control("device", O_RDONLY);
    if (fd < 0)
        return;
    read_text(fd, settings + used, (size_t)(SETTINGS_BYTES - used));
    close(fd);
}

static void log_call(const char *kind, const char *subject)
{
    int fd = open_control("log", O_WRONLY | O_CREAT | O_APPEND);
    if (fd < 0)
        return;
    dprintf(fd, "%s %d %s\n", kind, getpid(), strchr(subject, '\n') ? "" : subject);
    close(fd);
}

static bool applies(const char *fault, const char *subject)
{
    char text[VALUE_BYTES];
    return !(setting_text(fault, "match", text) && !strstr(subject, text)) &&
           !(setting_text(fault, "except", text) && strstr(subject, text));
}

// The count of calls lives in the fault's own file, so a new fault starts afresh.
static bool is_due(int fd, const char *fault)
{
    int64_t seen = setting_number(fault, "seen", 0), after = setting_number(fault, "after", 0);
    const char *counter = strstr(fault, "\nseen=");
    lseek(fd, counter ? counter - fault : (off_t)strlen(fault), SEEK_SET);
    dprintf(fd, "\nseen=%lld\n", (long long)seen + 1);
    return seen >= after && seen - after < setting_number(fault, "times", INT64_MAX);
}

static void await_removal(int fd)
{
    for (struct stat file; fstat(fd, &file) == 0 && file.st_nlink > 0;)
        usleep(2000);
}

void await_healing(const char *kind)
{
    int fd = open_control(kind, O_RDONLY);
    if (fd < 0)
        return;
    await_removal(fd);
    close(fd);
}

static bool take_fault(const char *kind, const char *subject, char fault[SETTINGS_BYTES])
{
    int fd = open_control(kind, O_RDWR);
    if (fd < 0)
        return false;
    flock(fd, LOCK_EX);
    read_text(fd, fault, SETTINGS_BYTES);
    bool strikes = applies(fault, subject) && is_due(fd, fault);
    flock(fd, LOCK_UN);
    char action[VALUE_BYTES];
    if (strikes && setting_text(fault, "action", action) && strcmp(action, "wait") == 0) {
        await_removal(fd);
        strikes = false;
    }
    close(fd);
    return strikes;
}

static void crash(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
    abort(); // the signal was blocked
}

cl_int intercept(const char *kind, const char *subject, cl_int usual)
{
    char fault[SETTINGS_BYTES], action[VALUE_BYTES];
    delay_ns = 0;
    log_call(kind, subject);
    if (!take_fault(kind, subject, fault) || !setting_text(fault, "action", action))
        return CL_SUCCESS;
    if (strcmp(action, "crash") == 0)
        crash();
    while (strcmp(action, "hang") == 0)
        pause();
    if (strcmp(action, "slow") == 0) {
        delay_ns = setting_number(fault, "ms", 1) * 1000000;
        return CL_SUCCESS;
    }
    if (strcmp(action, "stall") == 0)
        return CALL_STALLED;
    return strcmp(action, "skip") == 0 ? CALL_SKIPPED
                                       : (cl_int)setting_number(fault, "status", usual);
}

int64_t intercepted_delay_ns(void)
{
    return delay_ns;
}
