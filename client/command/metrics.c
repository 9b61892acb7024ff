#include "client/command/metrics.h"

#include "base/util.h"
#include "client/command/terminal.h"
#include "proto/tree.h"

#include <string.h>

// A name that ends in _total is a counter's. A key that ends in _us is given in seconds.
struct metric {
    const char *key, *name, *help;
};

static const struct metric daemon_metrics[] = {
    {"uptime_s", "uptime_seconds", "Time since the daemon started."},
    {"clients", "clients", "Open connections."},
    {"graphs", "graphs", "Loaded graphs."},
    {"buffers", "buffers", "Attached buffers."},
    {"channels", "channels", "Open channels."},
    {"queued_runs", "queued_runs", "Runs that wait or execute."},
    {"queued_loads", "queued_loads", "Loads that wait or execute."},
    {"compiling", "compiling", "Loads that are building programs."},
    {"device_bytes", "device_bytes", "Device memory held, weights included."},
    {"weight_bytes", "weight_bytes", "Device memory that holds weights."},
    {"buffer_bytes", "buffer_bytes", "Size of the attached buffers."},
    {"runs", "runs_total", "Runs that succeeded."},
    {"runs_failed", "runs_failed_total", "Runs that failed."},
    {"runs_busy", "runs_busy_total", "Runs refused as busy."},
    {"runs_late", "runs_late_total", "Runs dropped at their deadline."},
    {"runs_overlapped", "runs_overlapped_total", "Runs that succeeded beside another."},
    {"device_us", "device_seconds_total", "Time that the device spent on runs."},
    {"loads", "loads_total", "Loads that succeeded."},
    {"loads_failed", "loads_failed_total", "Loads that failed."},
    {"loads_merged", "loads_merged_total", "Loads that waited for an equal one's compile."},
    {"loads_cancelled", "loads_cancelled_total", "Loads whose client left."},
    {"cache_hits", "cache_hits_total", "Loads found in the cache."},
    {"cache_misses", "cache_misses_total", "Loads not found in the cache."},
    {"compiled", "compiled_total", "Programs built from source."},
    {"restarts", "executor_restarts_total", "Times that the executor was replaced."},
};

static const struct metric graph_metrics[] = {
    {"runs", "graph_runs_total", "Runs of one loaded graph."},
    {"device_us", "graph_device_seconds_total", "Device time of one loaded graph."},
    {"device_bytes", "graph_device_bytes", "Device memory of one loaded graph."},
};

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void print_header(const struct metric *metric)
{
    printf("# HELP opfuse_%s %s\n# TYPE opfuse_%s %s\n", metric->name, metric->help, metric->name,
           ends_with(metric->name, "_total") ? "counter" : "gauge");
}

static void print_value(const struct metric *metric, const msgpack_object *map)
{
    double value = tree_to_number(map_get(map, metric->key));
    printf(" %.15g\n", ends_with(metric->key, "_us") ? value / 1e6 : value);
}

static void print_label(struct arena *arena, const char *before, const msgpack_object *map,
                        const char *key)
{
    const msgpack_object *value = map_get(map, key);
    bool is_text = value && value->type == MSGPACK_OBJECT_STR && value->via.str.size;
    const char *text = is_text ? arena_string(arena, value->via.str.ptr, value->via.str.size) : "";
    printf("%s%s=\"", before, key);
    for (text = printable(arena, text); *text; text++)
        printf(*text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    putchar('"');
}

static void print_info(struct arena *arena, const msgpack_object *status)
{
    print_header(&(struct metric){"", "info", "The daemon's release and device."});
    print_label(arena, "opfuse_info{", status, "release");
    print_label(arena, ",", status, "device");
    puts("} 1");
    print_header(&(struct metric){"", "device_up", "0 while the device cannot be opened."});
    printf("opfuse_device_up %d\n", !string_is(map_get(status, "executor_state"), "down"));
    const msgpack_object *unused = map_get(status, "unused_gpu");
    print_header(&(struct metric){"", "gpu_unused", "1 while the CPU stands in for a GPU."});
    print_label(arena, "opfuse_gpu_unused{", unused, "cause");
    printf("} %d\n", unused != NULL);
}

static void print_latencies(const msgpack_object *latencies)
{
    static const char *const priorities[] = {"high", "normal", "low"};
    static const char *const keys[] = {"p50", "p90", "p99"}, *const quantiles[] = {"0.5", "0.9",
                                                                                   "0.99"};
    puts("# HELP opfuse_run_latency_seconds Time from a run's receipt to its reply.\n"
         "# TYPE opfuse_run_latency_seconds summary");
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        const msgpack_object *row = map_get(latencies, priorities[i]);
        long long count = map_int(row, "count", 0);
        for (size_t j = 0; count && j < COUNT_OF(keys); j++)
            printf("opfuse_run_latency_seconds{priority=\"%s\",quantile=\"%s\"} %.15g\n",
                   priorities[i], quantiles[j], tree_to_number(map_get(row, keys[j])) / 1e6);
        printf("opfuse_run_latency_seconds_count{priority=\"%s\"} %lld\n", priorities[i], count);
    }
}

static void print_graphs(struct arena *arena, const struct metric *metric,
                         const msgpack_object *connection)
{
    const msgpack_object *graphs = map_get(connection, "graphs");
    for (size_t i = 0; i < tree_count(graphs); i++) {
        const msgpack_object *graph = tree_at(graphs, i);
        printf("opfuse_%s{client=\"%lld\",graph=\"%lld\"", metric->name,
               (long long)map_int(connection, "number", 0), (long long)map_int(graph, "graph", 0));
        print_label(arena, ",", graph, "label");
        putchar('}');
        print_value(metric, graph);
    }
}

void print_metrics(struct arena *arena, const msgpack_object *status)
{
    const msgpack_object *connections = map_get(status, "connections");
    print_info(arena, status);
    for (size_t i = 0; i < COUNT_OF(daemon_metrics); i++) {
        print_header(&daemon_metrics[i]);
        printf("opfuse_%s", daemon_metrics[i].name);
        print_value(&daemon_metrics[i], status);
    }
    print_latencies(map_get(status, "latency_us"));
    for (size_t i = 0; i < COUNT_OF(graph_metrics); i++) {
        print_header(&graph_metrics[i]);
        for (size_t j = 0; j < tree_count(connections); j++)
            print_graphs(arena, &graph_metrics[i], tree_at(connections, j));
    }
}
