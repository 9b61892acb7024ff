#include "daemon/executor/installed_graph.h"

#include "daemon/executor/answers.h"
#include "daemon/executor/session.h"

void graph_let_go(struct executor *executor, struct installed_graph *graph)
{
    if (lease_let_go(executor, &graph->lease))
        registry_remove(&executor->graphs, graph->first.serial);
}

// A load that fails leaves no handle. A graph that cannot be restored keeps one, to say why.
void graph_answer_load(struct executor *executor, struct installed_graph *graph)
{
    int64_t call = graph->load_call;
    if (!call || !plan_is_settled(&graph->first))
        return;
    graph->load_call = 0;
    answer_call(executor, call, graph->first.failure);
    struct session *session = registry_find(&executor->sessions, graph->identity.connection);
    if (session && graph->first.failure && registry_remove(&session->graphs, graph->handle))
        graph_let_go(executor, graph);
}
