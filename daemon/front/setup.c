#include "daemon/front/setup.h"

#include "base/text.h"
#include "base/util.h"
#include "board/icds.h"
#include "daemon/front/service.h"
#include "daemon/log.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

// A node comes a moment before its permissions, and a package's files one by one.
enum { SETTLE_MS = 250 };

static struct {
    void (*on_change)(void);
    bool is_made;
    int events;
    uv_poll_t poll;
    uv_timer_t settle;
} setup;

// Folders that are missing yet are seen to come in their parents. Libuv's own watcher would also
// wake for each write to a file in /dev.
static void add_folders(void)
{
    static const char *const folders[] = {"/dev", "/dev/dri", "/dev/dma_heap", "/etc",
                                          "/etc/OpenCL"};
    const uint32_t changes = IN_CREATE | IN_DELETE | IN_MOVED_TO | IN_ATTRIB;
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        inotify_add_watch(setup.events, sysroot_path(&arena, folders[i]), changes);
    inotify_add_watch(setup.events, icds_place(&arena), changes | IN_CLOSE_WRITE);
    arena_free(&arena);
}

static void on_settled(uv_timer_t *timer)
{
    (void)timer;
    add_folders();
    setup.on_change();
}

static void on_events(uv_poll_t *poll, int status, int events)
{
    (void)poll, (void)status, (void)events;
    char unread[4096];
    while (read(setup.events, unread, sizeof unread) > 0)
        continue;
    if (!uv_is_active((uv_handle_t *)&setup.settle))
        uv_timer_start(&setup.settle, on_settled, SETTLE_MS, 0);
}

static bool make_watcher(void)
{
    setup.events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (setup.events < 0) {
        log_line(LOG_WARNING, "cannot watch for a GPU that comes later: %s", strerror(errno));
        return false;
    }
    uv_poll_init(&service.loop, &setup.poll, setup.events);
    uv_timer_init(&service.loop, &setup.settle);
    return true;
}

void setup_watch(void (*on_change)(void))
{
    setup.on_change = on_change;
    setup.is_made = setup.is_made || make_watcher();
    if (!setup.is_made)
        return;
    add_folders();
    uv_poll_start(&setup.poll, UV_READABLE, on_events);
}

void setup_unwatch(void)
{
    if (!setup.is_made)
        return;
    uv_poll_stop(&setup.poll);
    uv_timer_stop(&setup.settle);
}

static bool is_reachable(struct arena *arena, const struct gpu *gpu, const icd_list *icds)
{
    path_list nodes = gpu_nodes(arena, gpu, icd_matching(icds, gpu->module->library));
    list_each (node, &nodes)
        if (node_refusal(arena, *node))
            return false;
    return nodes.count > 0;
}

// The linker's cache is written anew whenever a library is installed or upgraded.
struct digest setup_digest(void)
{
    struct arena arena = {0};
    struct text text = {.arena = &arena};
    gpu_list gpus = gpus_find(&arena);
    icd_list icds = icds_find(&arena);
    list_each (gpu, &gpus) {
        path_list nodes = gpu_nodes(&arena, gpu, true);
        text_printf(&text, "%s\n", gpu_title(&arena, gpu));
        list_each (node, &nodes)
            text_printf(&text, "%s %d\n", *node, node_refusal(&arena, *node));
    }
    list_each (icd, &icds)
        text_printf(&text, "%s\n", icd->library);
    struct stat libraries = {0};
    stat(sysroot_path(&arena, "/etc/ld.so.cache"), &libraries);
    text_printf(&text, "%lld", (long long)timespec_ns(libraries.st_mtim));
    struct digest digest = digest_of_text(text_string(&text));
    arena_free(&arena);
    return digest;
}

// Before it has a node, any of its maker's kernel drivers may take a GPU.
static bool has_opencl_driver(const struct gpu *gpu, const icd_list *icds)
{
    for (const struct gpu_module *other = gpu_modules; !gpu->node && other->name; other++)
        if (strcmp(other->maker, gpu->module->maker) == 0 && icd_for(icds, other))
            return true;
    return icd_for(icds, gpu->module);
}

const struct gpu *setup_awaited_gpu(struct arena *arena)
{
    const struct gpu *awaited = NULL;
    gpu_list gpus = gpus_find(arena);
    icd_list icds = icds_find(arena);
    list_each (gpu, &gpus) {
        if (!has_opencl_driver(gpu, &icds))
            continue;
        if (is_reachable(arena, gpu, &icds))
            return NULL;
        awaited = gpu;
    }
    return awaited;
}
