// opfused's command line, and the choice among its roles.
#include "base/folder.h"
#include "base/warning.h"
#include "daemon/cache_command.h"
#include "daemon/executor/loop.h"
#include "daemon/executor/survey.h"
#include "daemon/front/front.h"
#include "daemon/log.h"
#include "daemon/role.h"

#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

static const char usage[] =
    "Usage: opfused [OPTION]...\n"
    "Fuses, compiles and runs operator graphs on an OpenCL device, for local programs.\n"
    "\n"
    "  --socket PATH        listen here (OPFUSE_SOCKET; /run/opfuse/opfuse.sock)\n"
    "  --cache-dir DIR      keep cache.db here (OPFUSE_CACHE_DIR; /var/cache/opfuse)\n"
    "  --seed-cache FILE    a second cache, which is only read\n"
    "  --device INDEX|NAME  as `opfuse devices` lists it (OPFUSE_DEVICE; the first GPU)\n"
    "  --config FILE        limits and settings (" DEFAULT_CONFIG ")\n"
    "  --check-config       read the config, report any mistake, and exit\n"
    "  --connection-fd N    serve only this connected socket, and exit when it closes\n"
    "  --help, --version\n"
    "\n"
    "Example:\n"
    "  opfused --socket /tmp/opfuse.sock --cache-dir ~/.cache/opfuse\n";

enum { SOCKET, CACHE_DIR, SEED_CACHE, DEVICE, CONFIG, CHECK, CONNECTION, HELP, VERSION, OPTIONS };

static const struct option options[OPTIONS + 1] = {
    {"socket", required_argument, NULL, SOCKET},
    {"cache-dir", required_argument, NULL, CACHE_DIR},
    {"seed-cache", required_argument, NULL, SEED_CACHE},
    {"device", required_argument, NULL, DEVICE},
    {"config", required_argument, NULL, CONFIG},
    {"check-config", no_argument, NULL, CHECK},
    {"connection-fd", required_argument, NULL, CONNECTION},
    {"help", no_argument, NULL, HELP},
    {"version", no_argument, NULL, VERSION},
};

static bool read_arguments(int argc, char **argv, const char *given[OPTIONS], struct error *error)
{
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == ':')
            return fail(error, ERROR_BAD_REQUEST, "%s needs a value", argv[optind - 1]);
        if (option == '?')
            return fail(error, ERROR_BAD_REQUEST, "unknown option %s; see opfused --help",
                        argv[optind - 1]);
        given[option == 'h' ? HELP : option] = optarg ? optarg : "";
    }
    return optind == argc || fail(error, ERROR_BAD_REQUEST,
                                  "unexpected argument \"%s\"; see opfused --help", argv[optind]);
}

static bool override(char *setting, const char *value, const char *variable, struct error *error)
{
    if (!value && variable)
        value = getenv(variable);
    if (!value || !*value)
        return true;
    return snprintf(setting, CONFIG_TEXT_BYTES, "%s", value) < CONFIG_TEXT_BYTES ||
           fail(error, ERROR_BAD_REQUEST, "\"%.60s...\" is too long", value);
}

// The one under the program's own prefix, or else the system's, or else NULL.
static const char *installed_config(char path[PATH_MAX])
{
    char program[PATH_MAX];
    if (realpath("/proc/self/exe", program) &&
        path_join(path, dirname(program), "../etc/opfuse/opfused.conf") && access(path, F_OK) == 0)
        return path;
    return access(DEFAULT_CONFIG, F_OK) == 0 ? DEFAULT_CONFIG : NULL;
}

// An option wins over the environment, and that over the file.
static bool settle_config(struct config *config, const char *given[OPTIONS], struct error *error)
{
    config_defaults(config);
    char found[PATH_MAX];
    const char *path = given[CONFIG];
    if (given[CONNECTION])
        config->build_nice = 0; // there is nobody else's run to make way for
    else if (!path)
        path = installed_config(found);
    return override(config->cache_folder, NULL, "CACHE_DIRECTORY", error) &&
           (!path || config_read(config, path, error)) &&
           override(config->socket, given[SOCKET], "OPFUSE_SOCKET", error) &&
           override(config->cache_folder, given[CACHE_DIR], "OPFUSE_CACHE_DIR", error) &&
           override(config->device, given[DEVICE], "OPFUSE_DEVICE", error) &&
           override(config->seed_cache, given[SEED_CACHE], NULL, error);
}

static bool read_descriptor(const char *text, int *fd, struct error *error)
{
    char *end;
    long number = strtol(text, &end, 10);
    *fd = (int)number;
    return (*text && !*end && number == *fd && *fd >= 0 &&
            sd_is_socket(*fd, AF_UNIX, SOCK_STREAM, false) > 0 &&
            fcntl(*fd, F_SETFD, FD_CLOEXEC) == 0) ||
           fail(error, ERROR_BAD_REQUEST,
                "--connection-fd %s is not a connected Unix stream socket", text);
}

static int cache_main(int argc, char **argv)
{
    struct cache_arguments arguments;
    struct config config;
    struct error error;
    if (!cache_read_arguments(argc, argv, &arguments, &error))
        return cache_exit(false, &error);
    const char *given[OPTIONS] = {[CONFIG] = arguments.config, [CACHE_DIR] = arguments.folder};
    return cache_exit(settle_config(&config, given, &error) &&
                          cache_command(&arguments, &config, &error),
                      &error);
}

static void log_warning(const char *message)
{
    log_line(LOG_WARNING, "%s", message);
}

int main(int argc, char **argv)
{
    warnings_go_to(log_warning);
    if (argc == 1 && strcmp(argv[0], ROLE_EXECUTOR) == 0)
        return executor_main();
    if (argc == 1 && strcmp(argv[0], ROLE_HELPER) == 0)
        return helper_main();
    if (argc == 1 && strcmp(argv[0], ROLE_SURVEY) == 0)
        return survey_main();
    if (argc > 1 && strcmp(argv[1], "cache") == 0)
        return cache_main(argc - 1, argv + 1);

    const char *given[OPTIONS] = {0};
    struct config config;
    struct error error;
    int connection = -1;
    bool ok = read_arguments(argc, argv, given, &error);
    if (ok && (given[HELP] || given[VERSION])) {
        fputs(given[HELP] ? usage : "opfused " OPFUSE_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    if (!ok || !settle_config(&config, given, &error) ||
        (given[CONNECTION] && !read_descriptor(given[CONNECTION], &connection, &error))) {
        log_line(LOG_ERR, "%s", error.message);
        return EXIT_REFUSED;
    }
    return given[CHECK] ? EXIT_SUCCESS : front_main(&config, connection);
}
