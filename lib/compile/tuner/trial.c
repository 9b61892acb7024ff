// Plans a candidate, alone or in the graph, and gives it its first run.
#include "base/util.h"
#include "compile/tuner/tuner.h"
#include "device/program.h"

#include <string.h>

// A prime, so that no stride of a tensor is likely to be a multiple of it.
enum { SEED_PERIOD = 65521 };

static const char *find_schedule(void *context, const char *key)
{
    const struct trial *trial = context;
    struct tuner *tuner = trial->tuner;
    list_each (change, &trial->changes)
        if (strcmp((*change)->subject->key, key) == 0)
            return (*change)->record.schedule;
    const struct subject *subject = table_get(&tuner->subjects_by_key, key, strlen(key));
    return subject ? subject->schedule
                   : cache_find_tuned(tuner->request->cache, &tuner->hardware, key);
}

static bool plan_trial(struct trial *trial, struct graph *graph)
{
    const struct tune_request *request = trial->tuner->request;
    struct plan_options *options =
        arena_copy(&trial->memory, &request->options, sizeof request->options);
    options->find_schedule = find_schedule;
    options->context = trial;
    if (!graph || !plan_graph(graph, options, &trial->plan))
        return false;
    trial->codes = code_set_add(request->codes, &trial->plan);
    return true;
}

static bool uses(const struct plan *plan, const struct trial_record *record)
{
    list_each (problem, &plan->problems)
        if (strcmp(problem->key, record->problem) == 0)
            return strcmp(problem->schedule, record->schedule) == 0;
    return strcmp(record->schedule, SCHEDULE_APART) == 0;
}

bool trial_plan_alone(struct trial *trial, struct tuner *tuner, struct candidate *candidate,
                      struct error *error)
{
    *trial = (struct trial){.tuner = tuner, .is_alone = true};
    list_push(&trial->memory, &trial->changes, candidate);
    return plan_trial(trial, problem_graph(&trial->memory, candidate->subject->problem, error)) &&
           (uses(&trial->plan, &candidate->record) ||
            fail(error, ERROR_UNSUPPORTED, "the planner passed over the schedule"));
}

bool trial_plan_graph(struct trial *trial, struct tuner *tuner, candidate_list changes,
                      struct error *error)
{
    *trial = (struct trial){.tuner = tuner, .changes = changes};
    name_list needed = {0};
    return plan_trial(trial, lower_document(&trial->memory, tuner->request->lower, &needed, error));
}

bool plan_by_rules(struct arena *arena, const struct tuner *tuner, struct plan *plan)
{
    struct plan_options options = tuner->request->options;
    options.find_schedule = NULL;
    name_list needed = {0};
    struct graph *graph = lower_document(arena, tuner->request->lower, &needed, tuner->error);
    return graph && plan_graph(graph, &options, plan);
}

bool trial_is_built(const struct trial *trial)
{
    for (int i = 0; i < trial->plan.programs.count; i++)
        if (!trial->codes[i]->binary)
            return false;
    return true;
}

// Floats lie between -1 and 1. Integers are 0 or 1, which suits indices and masks too.
static void *seeded_tensor(struct arena *arena, const struct plan_port *port, uint32_t *state)
{
    char *bytes = arena_new(arena, char, (size_t)port->bytes + 1);
    size_t size = dtype_size(port->dtype);
    int64_t period = min64(port->bytes, SEED_PERIOD * (int64_t)size);
    for (char *at = bytes; at < bytes + period; at += size) {
        *state = *state * 1664525U + 1013904223U;
        float value = (float)(*state >> 8) / (1 << 23) - 1;
        if (port->dtype == DTYPE_F32)
            memcpy(at, &value, size);
        else if (port->dtype == DTYPE_F16)
            memcpy(at, &(uint16_t){half_from_double(value)}, size);
        else
            *at = (char)(value > 0);
    }
    for (int64_t done = period; done < port->bytes; done += period)
        memcpy(bytes + done, bytes, (size_t)min64(period, port->bytes - done));
    return bytes;
}

// Until the child ends, since the next candidate's kernel most likely lies in the same program.
static void keep_programs(const struct trial *trial, struct device *device)
{
    struct error ignored;
    for (int i = 0; i < trial->plan.programs.count; i++)
        program_load(device, trial->codes[i]->binary, &ignored);
}

static void **room_for_outputs(struct trial *trial)
{
    const struct plan *plan = &trial->plan;
    void **outputs = arena_new(&trial->memory, void *, (size_t)plan->outputs.count + 1);
    for (int i = 0; i < plan->outputs.count; i++)
        outputs[i] = arena_new(&trial->memory, char, (size_t)plan->outputs.items[i].bytes + 1);
    return outputs;
}

static void make_tensors(struct trial *trial)
{
    const struct plan *plan = &trial->plan;
    trial->inputs = arena_new(&trial->memory, const void *, (size_t)plan->inputs.count + 1);
    uint32_t state = 1;
    for (int i = 0; i < plan->inputs.count; i++)
        trial->inputs[i] = seeded_tensor(&trial->memory, &plan->inputs.items[i], &state);
    trial->outputs = room_for_outputs(trial);
}

static void borrow_tensors(struct trial *trial, struct trial *rival)
{
    if (!rival->rivals_outputs)
        rival->rivals_outputs = room_for_outputs(rival);
    trial->inputs = rival->inputs;
    trial->outputs = rival->rivals_outputs;
}

bool trial_start(struct trial *trial, struct trial *rival, struct device *device,
                 struct error *error)
{
    const struct plan *plan = &trial->plan;
    if (rival)
        borrow_tensors(trial, rival);
    else
        make_tensors(trial);
    trial->launch_ns = arena_new(&trial->memory, int64_t, (size_t)plan->launches.count);
    keep_programs(trial, device);
    struct direct_options options = {.rehearses = true,
                                     .guards = true,
                                     .codes = trial->codes,
                                     .lender = rival ? rival->direct : NULL};
    trial->direct = direct_open(device, plan, &options, error);
    return trial->direct && direct_run(trial->direct, trial->inputs, trial->outputs, error);
}

void trial_free(struct trial *trial)
{
    direct_close(trial->direct);
    arena_free(&trial->memory);
    *trial = (struct trial){0};
}
