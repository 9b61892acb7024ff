#include "daemon/front/news.h"

#include "daemon/front/install.h"
#include "daemon/front/loads.h"
#include "daemon/front/service.h"
#include "daemon/front/strikes.h"
#include "daemon/front/supervisor.h"
#include "daemon/role.h"

// NULL if it has gone.
static struct loaded_graph *graph_of(const msgpack_object *news)
{
    struct loaded_plan *plan = install_find(map_int(news, "serial", 0));
    return plan ? plan->graph : NULL;
}

static void on_innocent(const msgpack_object *news)
{
    struct suspect innocent;
    if (get_struct(news, "suspect", &innocent, sizeof innocent))
        strikes_pardon(&innocent);
}

static void on_lacks(const msgpack_object *news)
{
    struct loaded_graph *graph = graph_of(news);
    if (graph)
        loads_add_plan(graph, map_get(news, "example"));
}

// Always answered, since the executor holds the graph until then.
static void on_reserve(const msgpack_object *news)
{
    struct loaded_graph *graph = graph_of(news);
    struct error error;
    fail(&error, ERROR_BAD_REQUEST, "the graph has been unloaded");
    bool is_ample = graph && handles_reserve(graph, map_int(news, "ample", 0), &error);
    bool ok = is_ample || (graph && handles_reserve(graph, map_int(news, "exact", 0), &error));
    op_start(&service.message, "reserved");
    put_int(&service.message, "serial", map_int(news, "serial", 0));
    put_int(&service.message, "is_ample", is_ample);
    if (!ok)
        open_error(&service.message, &error);
    supervisor_send(&service.message, NO_CARGO);
}

static void on_holds(const msgpack_object *news)
{
    struct loaded_graph *graph = graph_of(news);
    if (graph)
        handles_hold(graph, map_int(news, "bytes", 0));
}

static void on_plan(const msgpack_object *news)
{
    bool is_wanted = false;
    struct loaded_plan *stale = install_on_news(news, &is_wanted);
    if (stale)
        loads_rebuild(stale, is_wanted);
}

void news_take(const msgpack_object *news)
{
    const msgpack_object *op = map_get(news, "op");
    if (string_is(op, "innocent"))
        on_innocent(news);
    else if (string_is(op, "parted"))
        handles_on_parted(map_int(news, "serial", 0));
    else if (string_is(op, "lacks"))
        on_lacks(news);
    else if (string_is(op, "reserve"))
        on_reserve(news);
    else if (string_is(op, "holds"))
        on_holds(news);
    else
        on_plan(news);
}
