// Decides which daemon to use.
#include "base/folder.h"
#include "client/library/link.h"
#include "client/library/private.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *setting(const char *given, const char *variable)
{
    const char *value = given && *given ? given : secure_getenv(variable);
    return value && *value ? value : NULL;
}

bool absolute_path(char path[PATH_MAX], const char *given, struct error *error)
{
    return path_absolute(path, given) ||
           fail(error, ERROR_BAD_REQUEST, "%.200s: %s", given, strerror(errno));
}

bool user_cache_dir(char path[PATH_MAX], struct error *error)
{
    const char *caches = setting(NULL, "XDG_CACHE_HOME"), *home = setting(NULL, "HOME");
    if (caches && caches[0] == '/' && path_join(path, caches, "opfuse"))
        return true;
    char strings[4096];
    struct passwd entry, *found = NULL;
    if (!home && getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found) == 0 && found)
        home = found->pw_dir;
    return (home && path_join(path, home, ".cache/opfuse")) ||
           fail(error, ERROR_BAD_REQUEST, "there is no home for the cache; set OPFUSE_CACHE_DIR");
}

static bool resolve_private(struct address *address, const opfuse_connect_options *options,
                            struct error *error)
{
    const char *cache_dir = setting(options->cache_dir, "OPFUSE_CACHE_DIR");
    const char *device = setting(options->device, "OPFUSE_DEVICE");
    snprintf(address->device, sizeof address->device, "%s", device ? device : "");
    return (cache_dir ? absolute_path(address->cache_dir, cache_dir, error)
                      : user_cache_dir(address->cache_dir, error)) &&
           (!options->config || absolute_path(address->config, options->config, error)) &&
           (options->program ? absolute_path(address->program, options->program, error)
                             : private_find(address->program, error));
}

bool address_resolve(struct address *address, const opfuse_connect_options *options,
                     struct error *error)
{
    const char *named = setting(options->socket, "OPFUSE_SOCKET");
    *address = (struct address){.is_private = options->daemon == OPFUSE_DAEMON_PRIVATE};
    if (options->daemon == OPFUSE_DAEMON_EITHER)
        address->is_private = !named && access(SYSTEM_SOCKET, F_OK) != 0 && errno == ENOENT;
    else if (!address->is_private && options->daemon != OPFUSE_DAEMON_SHARED)
        return fail(error, ERROR_BAD_REQUEST, "%d is not an opfuse_daemon", (int)options->daemon);
    return address->is_private
               ? resolve_private(address, options, error)
               : absolute_path(address->socket, named ? named : SYSTEM_SOCKET, error);
}
