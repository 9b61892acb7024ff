// opfuse status
#include "base/util.h"
#include "client/command/commands.h"
#include "client/command/daemon.h"
#include "client/command/metrics.h"
#include "client/command/terminal.h"
#include "read/json.h"

struct page {
    struct arena *arena;
    struct tree tree;
    const msgpack_object *status;
};

static long long count(const msgpack_object *map, const char *key)
{
    return map_int(map, key, 0);
}

static const char *text(struct page *page, const msgpack_object *map, const char *key)
{
    return printable(page->arena, tree_text(&page->tree, map, key));
}

static const char *bytes(struct page *page, const msgpack_object *map, const char *key)
{
    return bytes_text(page->arena, map_int(map, key, 0));
}

static void print_totals(struct page *page)
{
    const msgpack_object *all = page->status;
    long long seconds = count(all, "uptime_s");
    printf("daemon    opfused %s, up %lld d %02lld:%02lld:%02lld\n", text(page, all, "release"),
           seconds / 86400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    printf("device    %s\n", *text(page, all, "device") ? text(page, all, "device") : "none yet");
    const msgpack_object *unused = map_get(all, "unused_gpu");
    if (unused)
        printf("unused    %s: %s\n          try: %s\n", text(page, unused, "gpu"),
               text(page, unused, "text"), text(page, unused, "remedy"));
    printf("executor  %s, pid %lld, restarts %lld\n", text(page, all, "executor_state"),
           count(all, "executor_pid"), count(all, "restarts"));
    if (map_get(all, "executor_error"))
        printf("          %s\n", text(page, all, "executor_error"));
    printf("held      clients %lld, graphs %lld, buffers %lld, channels %lld\n",
           count(all, "clients"), count(all, "graphs"), count(all, "buffers"),
           count(all, "channels"));
    printf("memory    device %s, of which weights %s; shared buffers %s\n",
           bytes(page, all, "device_bytes"), bytes(page, all, "weight_bytes"),
           bytes(page, all, "buffer_bytes"));
    printf("queues    runs %lld, loads %lld, compiling %lld\n", count(all, "queued_runs"),
           count(all, "queued_loads"), count(all, "compiling"));
    printf("loads     done %lld, failed %lld; cache hits %lld, misses %lld; compiled %lld\n",
           count(all, "loads"), count(all, "loads_failed"), count(all, "cache_hits"),
           count(all, "cache_misses"), count(all, "compiled"));
    printf("runs      done %lld, failed %lld, busy %lld, late %lld; device time %.1f s\n",
           count(all, "runs"), count(all, "runs_failed"), count(all, "runs_busy"),
           count(all, "runs_late"), (double)count(all, "device_us") / 1e6);
}

static void print_latencies(const struct page *page)
{
    static const char *const priorities[] = {"high", "normal", "low"};
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        const msgpack_object *row = map_get(map_get(page->status, "latency_us"), priorities[i]);
        if (count(row, "count"))
            printf("latency   %s: p50 %.3f ms, p90 %.3f ms, p99 %.3f ms\n", priorities[i],
                   (double)count(row, "p50") / 1e3, (double)count(row, "p90") / 1e3,
                   (double)count(row, "p99") / 1e3);
    }
}

static void print_connection(struct page *page, const msgpack_object *connection)
{
    const msgpack_object *graphs = map_get(connection, "graphs");
    printf("\nclient %lld: pid %lld, uid %lld, buffers %lld (%s), device %s\n",
           count(connection, "number"), count(connection, "pid"), count(connection, "uid"),
           count(connection, "buffers"), bytes(page, connection, "buffer_bytes"),
           bytes(page, connection, "device_bytes"));
    for (size_t i = 0; i < tree_count(graphs); i++) {
        const msgpack_object *graph = tree_at(graphs, i);
        printf("  %.12s  runs %-9lld %8.1f s %10s  %s\n", text(page, graph, "hash"),
               count(graph, "runs"), (double)count(graph, "device_us") / 1e6,
               bytes(page, graph, "device_bytes"), text(page, graph, "label"));
    }
}

// A connection that holds nothing, as this command's own, is only counted.
static void print_page(struct arena *arena, const msgpack_object *status)
{
    struct page page = {.arena = arena, .status = status};
    const msgpack_object *connections = map_get(status, "connections");
    print_totals(&page);
    print_latencies(&page);
    for (size_t i = 0; i < tree_count(connections); i++) {
        const msgpack_object *connection = tree_at(connections, i);
        if (count(connection, "buffers") || tree_count(map_get(connection, "graphs")))
            print_connection(&page, connection);
    }
    tree_free(&page.tree);
}

static bool ask(opfuse_client *client, struct reply *reply, struct error *error)
{
    if (client->address.is_private) {
        note("no shared daemon is in use, so this is a private one's; name one with --socket");
        client_greet(client, error); // the status tells of any trouble with the device
    }
    link_request(&client->link, "status");
    return link_call(&client->link, -1, reply, error);
}

bool command_status(const struct arguments *arguments, struct error *error)
{
    bool as_json = option_text(arguments, OPTION_JSON);
    bool as_metrics = option_text(arguments, OPTION_PROMETHEUS);
    if (as_json && as_metrics)
        return fail(error, ERROR_BAD_REQUEST, "give only one of --json and --prometheus");
    struct reply reply = {0};
    opfuse_client *client = daemon_connect(arguments, error);
    bool ok = client && ask(client, &reply, error);
    if (ok && as_json)
        print_json(json_from_tree(reply.result));
    else if (ok)
        (as_metrics ? print_metrics : print_page)(arguments->arena, reply.result);
    reply_free(&reply);
    daemon_leave(client);
    return ok;
}
