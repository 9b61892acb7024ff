#include "codegen/emit/chains.h"

#include "base/util.h"

#include <math.h>
#include <stdlib.h>

// Bodies that are also in an earlier chain's kernel.
enum { MOST_COPIES = 2 };
// That of most bodies. One that reads ahead has no tiles, and a bulk of 1.
enum { USUAL_BULK = 4 };

// Two programs, and how often a launch of one follows a launch of the other.
struct link {
    int first, second, count;
};

typedef LIST(struct link) link_list;

// Programs that become one kernel.
struct set {
    LIST(int) programs;
    int bulk, copies, launches;
    bool is_chained;
    int number; // among the plan's programs, from 1
};

struct gatherer {
    struct arena *arena;
    const struct target *target;
    const chain_bodies *bodies;
    struct set **homes;      // by program
    LIST(struct set *) sets; // in the order of their first launches
    int most_bulk;
};

static link_list list_links(struct arena *arena, const struct target *target,
                            const chain_bodies *bodies, const struct plan *plan)
{
    link_list links;
    list_reserve(arena, &links, plan->launches.count);
    struct table places = {.arena = arena};
    for (int i = 1; i < plan->launches.count; i++) {
        int a = plan->launches.items[i - 1].program, b = plan->launches.items[i].program;
        if (!bodies->items[a] || !bodies->items[b] ||
            !bodies_agree(target, bodies->items[a], bodies->items[b]))
            continue;
        struct link link = {(int)min64(a, b), (int)max64(a, b), 0};
        struct link *known = table_get(&places, &link, sizeof link);
        if (!known) {
            known = &links.items[links.count++];
            *known = link;
            table_put(&places, &link, sizeof link, known);
        }
        known->count++;
    }
    return links;
}

static int busiest_first(const void *first, const void *second)
{
    const struct link *a = first, *b = second;
    return a->count != b->count   ? b->count - a->count
           : a->first != b->first ? a->first - b->first
                                  : a->second - b->second;
}

// How long it takes to compile.
static int bulk_of(const struct chain_body *body)
{
    return !body ? 0 : body->reads_ahead ? 1 : USUAL_BULK;
}

// One builder compiles a whole kernel, so it is about as large as a builder's share of the programs
// would be without chains. A transformer's layer always fits.
static int most_bulk(const chain_bodies *bodies)
{
    enum { ALWAYS_FITS = 10 };
    int all = 0;
    list_each (body, bodies)
        all += bulk_of(*body);
    return USUAL_BULK * (int)max64(ALWAYS_FITS, (int64_t)ceil(sqrt(2.0 * all / USUAL_BULK)));
}

static void add_program(struct gatherer *gatherer, struct set *set, int program)
{
    list_push(gatherer->arena, &set->programs, program);
    set->bulk += bulk_of(gatherer->bodies->items[program]);
}

// -1 if the set lacks it.
static int place_in(const struct set *set, int program)
{
    int place = set->programs.count - 1;
    while (place >= 0 && set->programs.items[place] != program)
        place--;
    return place;
}

static bool has_room(const struct gatherer *gatherer, const struct set *set, int program, int bulk)
{
    const struct chain_body *own = gatherer->bodies->items[set->programs.items[0]],
                            *other = gatherer->bodies->items[program];
    return own && other && bodies_agree(gatherer->target, own, other) &&
           set->bulk + bulk <= gatherer->most_bulk;
}

// Moves the program's whole set, if there is room.
static void move_into(struct gatherer *gatherer, struct set *set, int program)
{
    const struct set *home = gatherer->homes[program];
    if (home == set || !has_room(gatherer, set, program, home->bulk))
        return;
    list_each (member, &home->programs) {
        add_program(gatherer, set, *member);
        gatherer->homes[*member] = set;
    }
}

// The kernels of a block that repeats come together first.
static void join_repeats(struct gatherer *gatherer, link_list links)
{
    qsort(links.items, (size_t)links.count, sizeof *links.items, busiest_first);
    list_each (link, &links)
        if (link->count > 1)
            move_into(gatherer, gatherer->homes[link->first], link->second);
}

// A program that comes between many others, as in a dense block, is copied to their kernels.
static bool is_worth_a_copy(const struct gatherer *gatherer, const struct set *set, int program,
                            const struct plan_launch *next)
{
    return next && !gatherer->homes[next->program]->number && set->copies < MOST_COPIES &&
           has_room(gatherer, set, program,
                    bulk_of(gatherer->bodies->items[program]) +
                        gatherer->homes[next->program]->bulk);
}

// The set of a launch: that of the one before it, wherever it can be.
static struct set *set_after(struct gatherer *gatherer, struct set *last, int program,
                             const struct plan_launch *next)
{
    if (last && !gatherer->homes[program]->number) {
        move_into(gatherer, last, program);
    } else if (last && place_in(last, program) < 0 &&
               is_worth_a_copy(gatherer, last, program, next)) {
        add_program(gatherer, last, program);
        last->copies++;
    }
    if (last && place_in(last, program) >= 0) {
        last->is_chained = gatherer->bodies->items[program];
        return last;
    }
    struct set *home = gatherer->homes[program];
    if (!home->number) {
        list_push(gatherer->arena, &gatherer->sets, home);
        home->number = gatherer->sets.count;
    }
    return home;
}

static struct plan_program program_of(const struct gatherer *gatherer, const struct set *set,
                                      const struct plan *plan)
{
    if (!set->is_chained && set->programs.count == 1)
        return plan->programs.items[set->programs.items[0]];
    chain_bodies own = {0};
    list_each (program, &set->programs)
        list_push(gatherer->arena, &own, gatherer->bodies->items[*program]);
    return write_chain(gatherer->arena, gatherer->target, &own, set->launches);
}

void gather_chains(struct arena *arena, const struct target *target, const chain_bodies *bodies,
                   struct plan *plan)
{
    link_list links = list_links(arena, target, bodies, plan);
    if (!links.count)
        return;
    struct gatherer gatherer = {arena, target, bodies, .most_bulk = most_bulk(bodies)};
    gatherer.homes = arena_new(arena, struct set *, (size_t)bodies->count);
    for (int i = 0; i < bodies->count; i++)
        add_program(&gatherer, gatherer.homes[i] = arena_new(arena, struct set, 1), i);
    join_repeats(&gatherer, links);
    struct set *set = NULL;
    for (int i = 0; i < plan->launches.count; i++) {
        struct plan_launch *launch = &plan->launches.items[i];
        set = set_after(&gatherer, set, launch->program,
                        i + 1 < plan->launches.count ? launch + 1 : NULL);
        set->launches++;
        launch->body = place_in(set, launch->program);
        launch->program = set->number - 1;
    }
    struct plan_program *programs =
        arena_new(arena, struct plan_program, (size_t)gatherer.sets.count);
    for (int i = 0; i < gatherer.sets.count; i++)
        programs[i] = program_of(&gatherer, gatherer.sets.items[i], plan);
    plan->programs.items = programs;
    plan->programs.count = plan->programs.capacity = gatherer.sets.count;
}
