#include "client/onnxruntime/selection.h"

#include <sys/stat.h>

// Each round finds at least the next obstacle on every path.
enum { MOST_ROUNDS = 64 };

// A core does about so much arithmetic in the time of a trip to the daemon, and of copying a byte.
enum { TRIP_FLOPS = 1000000, BYTE_FLOPS = 8 };

// Where only a run can tell the arithmetic, weights stand for it.
enum { LEAST_DOCUMENT_BYTES = 64 << 10 };

struct selection {
    struct outline *outline;
    struct connection *connection;
    struct choice *surveyed; // the parts in which the daemon found no obstacle, of all rounds
};

static void leave_all(struct outline *outline, const struct vertices *members, const char *reason)
{
    for (size_t i = 0; i < members->count; i++)
        leave(outline, members->items[i], "%s", reason);
}

static struct vertices members_of(const struct outline *outline, int stage)
{
    struct vertices members = {0};
    size_t count = 0;
    each_vertex (vertex, outline)
        count += !vertex->why_left && vertex->stage == stage;
    members.items = scratch_new(outline->scratch, struct vertex *, count + 1);
    each_vertex (vertex, outline)
        if (members.items && !vertex->why_left && vertex->stage == stage)
            members.items[members.count++] = vertex;
    return members;
}

static struct choice *recall(const struct selection *selection, const struct vertices *members)
{
    struct choice *choice = selection->surveyed;
    while (choice && (choice->members.count != members->count ||
                      memcmp(choice->members.items, members->items,
                             members->count * sizeof *members->items) != 0))
        choice = choice->next;
    return choice;
}

static void leave_obstacles(struct outline *outline, const struct vertices *members,
                            const opfuse_survey *survey)
{
    for (size_t i = 0; i < survey->obstacle_count; i++) {
        const opfuse_obstacle *obstacle = &survey->obstacles[i];
        if (obstacle->node >= members->count)
            continue;
        struct vertex *vertex = members->items[obstacle->node];
        if (strstr(obstacle->reason, PROVIDER_NAME))
            leave(outline, vertex, "%s, whose subgraphs have parts of their own", vertex->op);
        leave(outline, vertex, "%s", obstacle->reason);
    }
}

// NULL where it has left some of the members.
static struct choice *survey_part(struct selection *selection, const struct vertices *members)
{
    struct outline *outline = selection->outline;
    struct error error;
    struct part *part = part_new(selection->connection, outline, members, &error);
    struct choice *choice = NULL;
    opfuse_survey *survey = NULL;
    if (!part || part_survey(part, &survey) != OPFUSE_OK)
        leave_all(outline, members, part ? opfuse_last_error() : error.message);
    else if (survey->obstacle_count)
        leave_obstacles(outline, members, survey);
    else if ((choice = scratch_new(outline->scratch, struct choice, 1)))
        *choice = (struct choice){*members, part, survey->flops, survey->port_bytes,
                                  .next = selection->surveyed};
    if (choice)
        selection->surveyed = choice;
    else
        part_free(part);
    opfuse_survey_free(survey);
    return choice;
}

// True once the daemon can run every part.
static bool survey_stages(struct selection *selection)
{
    bool is_settled = true;
    for (struct choice *choice = selection->surveyed; choice; choice = choice->next)
        choice->is_current = false;
    for (int stage = 0, stages = assign_stages(selection->outline); stage < stages; stage++) {
        struct vertices members = members_of(selection->outline, stage);
        if (!members.count)
            continue;
        struct choice *choice = recall(selection, &members);
        if (choice || (choice = survey_part(selection, &members)))
            choice->is_current = true;
        else
            is_settled = false;
    }
    return is_settled;
}

static bool has_open_input(const struct part *part)
{
    for (size_t i = 0; i < part->input_count; i++)
        if (part->inputs[i].is_open)
            return true;
    return false;
}

// A whole model is what the program asked for. A subgraph's part costs its node the chance to be
// taken whole, so that is no place for a guess.
static bool pays(const struct outline *outline, const struct choice *choice)
{
    if (!outline->is_subgraph && choice->members.count == outline->count)
        return true;
    if (choice->flops >= TRIP_FLOPS + BYTE_FLOPS * choice->port_bytes)
        return true;
    struct stat status;
    bool may_guess = outline->is_subgraph ? choice->flops < 0 : has_open_input(choice->part);
    return may_guess && fstat(choice->part->document, &status) == 0 &&
           status.st_size >= LEAST_DOCUMENT_BYTES;
}

static bool takes(struct outline *outline, const struct choice *choice)
{
    if (!pays(outline, choice)) {
        leave_all(outline, &choice->members, "too little work to pay for a trip to the daemon");
        return false;
    }
    if (choice->flops < 0 || may_call_functions(outline) ||
        part_load(choice->part, (opfuse_load_options){0}) == OPFUSE_OK)
        return true;
    leave_all(outline, &choice->members, opfuse_last_error());
    return false;
}

static bool is_chosen(const struct choice *choice, const struct vertex *vertex)
{
    while (choice && !in_one_part(choice->members.items[0], vertex))
        choice = choice->next;
    return choice;
}

struct choice *choose_parts(struct outline *outline, struct connection *connection)
{
    struct selection selection = {outline, connection, NULL};
    for (int round = 1; !survey_stages(&selection) && round < MOST_ROUNDS;)
        round++;
    struct choice *chosen = NULL;
    for (struct choice *next, *choice = selection.surveyed; choice; choice = next) {
        next = choice->next;
        if (choice->is_current && takes(outline, choice)) {
            choice->next = chosen;
            chosen = choice;
        } else {
            part_free(choice->part);
        }
    }
    each_vertex (vertex, outline)
        if (!is_chosen(chosen, vertex))
            leave(outline, vertex, "over %d obstacles come before it", MOST_ROUNDS);
    return chosen;
}
