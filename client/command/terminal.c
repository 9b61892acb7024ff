#include "client/command/terminal.h"

#include "base/text.h"
#include "base/util.h"
#include "proto/scan.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool is_terminal(FILE *stream)
{
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *style(FILE *stream, enum style style)
{
    static const char *const sequences[] = {"\33[0m", "\33[1m", "\33[1;31m", "\33[32m"};
    const char *no_color = getenv("NO_COLOR");
    return is_terminal(stream) && !(no_color && *no_color) ? sequences[style] : "";
}

static const char *escape(struct arena *arena, const char *raw, const char *allowed)
{
    struct text text = {.arena = arena};
    while (*raw) {
        const char *start = raw;
        for (size_t length; *raw && (length = strchr(allowed, *raw) ? 1 : printable_length(raw));)
            raw += length;
        text_printf(&text, "%.*s", (int)(raw - start), start);
        if (*raw)
            text_printf(&text, "\\x%02x", (unsigned char)*raw++);
    }
    return text_string(&text);
}

const char *printable(struct arena *arena, const char *text)
{
    return escape(arena, text, "");
}

void print_lines(FILE *stream, const char *text)
{
    struct arena arena = {0};
    fputs(escape(&arena, text, "\n\t"), stream);
    arena_free(&arena);
}

static struct {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool running;
    atomic_bool shown;
    char text[200];
} progress = {.lock = PTHREAD_MUTEX_INITIALIZER, .stopped = PTHREAD_COND_INITIALIZER};

void progress_erase(void)
{
    static const char erase[] = "\r\33[K";
    if (atomic_exchange(&progress.shown, false) &&
        write(STDERR_FILENO, erase, sizeof erase - 1) < 0)
        return;
}

static void say(enum style look, const char *kind, const char *message)
{
    fflush(stdout);
    pthread_mutex_lock(&progress.lock);
    progress_erase();
    fprintf(stderr, "opfuse: %s%s:%s ", style(stderr, look), kind, style(stderr, STYLE_PLAIN));
    print_lines(stderr, message);
    fputc('\n', stderr);
    pthread_mutex_unlock(&progress.lock);
}

void note(const char *format, ...)
{
    struct error formatted;
    va_list args;
    va_start(args, format);
    fail_with(&formatted, ERROR_NONE, format, args);
    va_end(args);
    say(STYLE_BOLD, "note", formatted.message);
}

void report(const struct error *error)
{
    say(STYLE_BAD, "error", error->message);
}

// A line that wrapped could not be erased.
static void draw_progress(int64_t elapsed_ns)
{
    enum { FOR_SECONDS = 12 };
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    size_t room = size.ws_col > FOR_SECONDS ? size.ws_col - FOR_SECONDS : 68;
    fprintf(stderr, "\r%.*s... %.0f s\33[K",
            (int)utf8_prefix(progress.text, strnlen(progress.text, room)), progress.text,
            (double)elapsed_ns / 1e9);
    progress.shown = true;
}

static void *show_progress(void *unused)
{
    enum { TICK_NS = 500000000, SECOND_NS = 1000000000 };
    int64_t start = monotonic_ns();
    pthread_mutex_lock(&progress.lock);
    while (progress.running) {
        int64_t next = monotonic_ns() + TICK_NS;
        struct timespec until = {next / SECOND_NS, next % SECOND_NS};
        if (pthread_cond_clockwait(&progress.stopped, &progress.lock, CLOCK_MONOTONIC, &until))
            draw_progress(next - start);
    }
    progress_erase();
    pthread_mutex_unlock(&progress.lock);
    return unused;
}

void progress_start(const char *format, ...)
{
    progress_stop();
    if (!is_terminal(stderr))
        return;
    struct arena arena = {0};
    va_list args;
    va_start(args, format);
    snprintf(progress.text, sizeof progress.text, "%s",
             printable(&arena, arena_vprintf(&arena, format, args)));
    va_end(args);
    arena_free(&arena);
    progress.running = true;
    if (pthread_create(&progress.thread, NULL, show_progress, NULL) != 0)
        progress.running = false;
}

void progress_stop(void)
{
    if (!progress.running)
        return;
    pthread_mutex_lock(&progress.lock);
    progress.running = false;
    pthread_cond_signal(&progress.stopped);
    pthread_mutex_unlock(&progress.lock);
    pthread_join(progress.thread, NULL);
}

void print_json(json_t *json)
{
    json_dumpf(json, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
    putchar('\n');
    json_decref(json);
}

const char *bytes_text(struct arena *arena, int64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1000;
    return arena_printf(arena, "%.*f %s", unit > 0, amount, units[unit]);
}
