#include "daemon/executor/queued_run.h"

#include "daemon/memory.h"

struct run *run_take(struct installed_graph *graph)
{
    struct run *run = graph->spare;
    if (run) {
        graph->spare = run->next_spare;
        *run = (struct run){.graph = graph, .tensors = run->tensors, .shapes = run->shapes};
        return run;
    }
    run = allocate_one(struct run);
    run->graph = graph;
    int most_tensors = graph->ports.count + graph->ports.inputs * (MAX_PLANES - 1);
    run->tensors = allocate((size_t)most_tensors, sizeof *run->tensors);
    run->shapes = allocate((size_t)graph->ports.inputs, sizeof *run->shapes);
    return run;
}

void run_recycle(struct run *run)
{
    free(run->registers);
    free(run->refusal);
    run->next_spare = run->graph->spare;
    run->graph->spare = run;
}

void run_free_spares(struct installed_graph *graph)
{
    for (struct run *run; (run = graph->spare); free(run)) {
        graph->spare = run->next_spare;
        free(run->tensors);
        free(run->shapes);
    }
}

// Not at once, since the reply needs the graph's `shapes`, which may be another run's now.
void run_refuse_later(struct run *run, const struct error *cause)
{
    if (run->graph->started == run)
        return; // another run's plan has served it meanwhile
    if (!run->refusal)
        run->refusal = allocate_one(struct error);
    *run->refusal = *cause;
}
