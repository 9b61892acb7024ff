#include "daemon/front/status.h"

#include "base/util.h"
#include "daemon/front/loads.h"
#include "daemon/front/placement.h"
#include "daemon/front/service.h"
#include "daemon/front/supervisor.h"

static void put_limits(struct message *reply, const struct connection *asker)
{
    const struct config *config = &service.config;
    open_map(reply, "limits");
    put_int(reply, "frame_bytes", config->frame_bytes);
    put_int(reply, "packet_bytes", MAX_PACKET_BYTES);
    put_int(reply, "nesting", config->nesting);
    put_int(reply, "nodes", config->nodes);
    put_int(reply, "tensor_bytes", config->tensor_bytes);
    put_int(reply, "loop_trips", config->loop_trips);
    put_int(reply, "compile_seconds", config->compile_seconds);
    for (int resource = 0; resource < RESOURCE_COUNT; resource++)
        put_int(reply, resource_names[resource],
                account_limit(&asker->account, (enum resource)resource));
    close_nested(reply);
}

void put_hello(struct message *reply, const struct connection *asker)
{
    static const char *const features[] = {"channel", "explain", "file",    "profile", "plain",
                                           "pin",     "tune",    "sizes",   "state",   "allocate",
                                           "frames",  "planes",  "dma_buf", "survey"};
    const struct target *target = &service.target;
    put_int(reply, "version", PROTOCOL_VERSION);
    put_string(reply, "release", OPFUSE_VERSION);
    open_array(reply, "features");
    for (size_t i = 0; i < COUNT_OF(features); i++)
        put_string(reply, NULL, features[i]);
    close_nested(reply);
    put_string(reply, "device", target->name);
    put_string(reply, "platform", target->platform);
    put_string(reply, "driver", target->driver);
    put_string(reply, "target", service.identity.hex);
    put_limits(reply, asker);
}

static void put_holdings(struct message *reply)
{
    const int64_t *used = service.account.used;
    put_int(reply, "clients", used[RESOURCE_CONNECTIONS]);
    put_int(reply, "graphs", handles_all_graphs()->count);
    put_int(reply, "buffers", used[RESOURCE_HANDLES] - handles_all_graphs()->count);
    put_int(reply, "channels", service.ledger->channels);
    put_int(reply, "device_bytes", used[RESOURCE_DEVICE_BYTES]);
    put_int(reply, "weight_bytes", store_bytes());
    put_int(reply, "buffer_bytes", used[RESOURCE_BUFFER_BYTES]);
}

static void put_loads(struct message *reply)
{
    const struct counters *counters = &service.counters;
    put_int(reply, "queued_loads", service.account.used[RESOURCE_QUEUED_LOADS]);
    put_int(reply, "compiling", loads_building());
    put_int(reply, "loads", counters->loads);
    put_int(reply, "loads_failed", counters->loads_failed);
    put_int(reply, "loads_merged", counters->loads_merged);
    put_int(reply, "loads_cancelled", counters->loads_cancelled);
    put_int(reply, "cache_hits", counters->cache_hits);
    put_int(reply, "cache_misses", counters->cache_misses);
    put_int(reply, "compiled", counters->compiled);
    put_int(reply, "late_plans", counters->late_plans);
}

static void put_runs(struct message *reply)
{
    const struct ledger *ledger = service.ledger;
    put_int(reply, "queued_runs", ledger->queued_runs);
    put_int(reply, "runs", ledger->runs);
    put_int(reply, "runs_failed", ledger->runs_failed + service.counters.runs_failed);
    put_int(reply, "runs_busy", ledger->runs_busy + service.counters.runs_busy);
    put_int(reply, "runs_late", ledger->runs_late);
    put_int(reply, "runs_overlapped", ledger->runs_overlapped);
    put_int(reply, "device_us", ledger->device_ns / 1000);
    open_map(reply, "latency_us");
    for (int priority = 0; priority < PRIORITY_COUNT; priority++) {
        const struct latencies *latencies = &ledger->latencies[priority];
        open_map(reply, priority_names[priority]);
        put_int(reply, "count", latencies->count);
        put_int(reply, "p50", latencies_percentile(latencies, 50));
        put_int(reply, "p90", latencies_percentile(latencies, 90));
        put_int(reply, "p99", latencies_percentile(latencies, 99));
        close_nested(reply);
    }
    close_nested(reply);
}

static void put_graphs(struct message *reply, const struct connection *connection, bool labelled)
{
    open_array(reply, "graphs");
    for (int i = 0; i < connection->graphs.count; i++) {
        const struct loaded_graph *graph = registry_at(&connection->graphs, i);
        const struct graph_counters *counters = &service.ledger->graphs[graph->slot];
        if (graph->state == HANDLE_NEW)
            continue;
        open_map(reply, NULL);
        put_int(reply, "graph", graph->handle);
        put_string(reply, "hash", graph->hash.hex);
        if (labelled)
            put_string(reply, "label", graph->options.label);
        put_int(reply, "plans", graph->plans.count);
        put_int(reply, "runs", counters->runs);
        put_int(reply, "device_us", counters->device_ns / 1000);
        put_int(reply, "device_bytes", graph->plan_bytes + graph->workspace_bytes);
        close_nested(reply);
    }
    close_nested(reply);
}

static void put_connections(struct message *reply, const struct connection *asker)
{
    const struct registry *connections = connections_all();
    open_array(reply, "connections");
    for (int i = 0; i < connections->count; i++) {
        const struct connection *connection = registry_at(connections, i);
        bool is_own = connection->user == asker->user;
        if (!connection->admitted || !(is_own || connection_is_privileged(asker)))
            continue;
        open_map(reply, NULL);
        put_int(reply, "number", connection->serial);
        put_int(reply, "pid", connection->pid);
        put_int(reply, "uid", connection->user->uid);
        put_int(reply, "buffers", connection->buffers.count);
        put_int(reply, "buffer_bytes", connection->account.used[RESOURCE_BUFFER_BYTES]);
        put_int(reply, "device_bytes", connection->account.used[RESOURCE_DEVICE_BYTES]);
        put_graphs(reply, connection, is_own);
        close_nested(reply);
    }
    close_nested(reply);
}

void put_status(struct message *reply, const struct connection *asker)
{
    put_string(reply, "release", OPFUSE_VERSION);
    put_int(reply, "uptime_s", (monotonic_ns() - service.started_ns) / 1000000000);
    supervisor_put_status(reply);
    placement_put_status(reply);
    put_holdings(reply);
    put_loads(reply);
    put_runs(reply);
    put_connections(reply, asker);
}
