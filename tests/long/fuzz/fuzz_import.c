// Any file may be offered to `opfuse cache import`. It must be taken whole or leave no trace, and
// the cache must be sound either way.
#include "base/folder.h"
#include "base/warning.h"
#include "cache/manage.h"
#include "tests/long/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[] = "/dev/shm/opfuse-fuzz-XXXXXX";
static char offered[PATH_MAX], own[PATH_MAX];

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "%s\n", what);
        abort();
    }
}

static void clean_up(void)
{
    folder_remove(folder);
}

static void ignore(const char *warning)
{
    (void)warning;
}

static void offer(const uint8_t *bytes, size_t size)
{
    if (!*offered) {
        require(mkdtemp(folder) && path_join(offered, folder, "offered") &&
                    path_join(own, folder, "cache.db"),
                "no folder");
        atexit(clean_up);
        warnings_go_to(ignore);
    }
    unlink(own);
    FILE *file = fopen(offered, "w");
    require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "no file");
}

// The same file as a seed, and whatever was imported, as a load reads them.
static void read_as_a_load(struct arena *arena, const struct cache_listing *listing)
{
    struct digest key;
    memset(key.hex, 'a', sizeof key.hex - 1);
    key.hex[sizeof key.hex - 1] = '\0';
    struct cache *cache = cache_open(
        arena, &(struct cache_options){listing->plans.count ? folder : NULL, .seed = offered});
    const struct binary *binary = cache_find_kernel(cache, &key);
    require(!binary || !strcmp(digest_of(binary->bytes, binary->size).hex, binary->digest.hex),
            "a damaged binary was handed out");
    cache_find_plan(cache, &key);
    cache_find_tuned(cache, &key, "problem");
    cache_find_trials(cache, &key, "problem");
    cache_close(cache);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct arena arena = {0};
    struct cache_summary summary;
    struct cache_listing listing;
    struct error error;
    offer(bytes, size);
    bool taken = cache_import(folder, offered, 1 << 20, &summary, &error);
    if (access(own, F_OK) == 0) {
        require(cache_verify(folder, &summary, &error) &&
                    cache_list(&arena, folder, true, &listing, &error),
                error.message);
        require(taken || summary.plans + summary.binaries + summary.tuned + summary.trials == 0,
                "a refused import left rows");
    } else {
        listing = (struct cache_listing){0};
    }
    read_as_a_load(&arena, &listing);
    arena_free(&arena);
    return 0;
}
