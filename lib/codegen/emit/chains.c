#include "codegen/emit/chains.h"

#include "base/util.h"

#include <stdlib.h>

// A kernel is compiled by one builder, so a large one must save many launches. A transformer's
// layer has fewer bodies than the first.
enum { MOST_BODIES = 10, MOST_TO_SAVE_ONE_LAUNCH = 6 };

// Two programs, and how often a launch of one follows a launch of the other.
struct link {
    int first, second, count;
};

typedef LIST(struct link) link_list;

// Programs that will be one have the same leader, which is the first of them.
struct joining {
    int leader;
    int size; // of a leader's set
    bool is_chained;
    int program, body; // in the end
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

static int leader_of(const struct joining *members, int program)
{
    while (members[program].leader != program)
        program = members[program].leader;
    return program;
}

static void join(struct joining *members, struct link link)
{
    int a = leader_of(members, link.first), b = leader_of(members, link.second);
    struct joining *leader = &members[min64(a, b)], *other = &members[max64(a, b)];
    if (a != b) {
        if (leader->size + other->size > (link.count > 1 ? MOST_BODIES : MOST_TO_SAVE_ONE_LAUNCH))
            return;
        other->leader = leader->leader;
        leader->size += other->size;
    }
    leader->is_chained = true;
}

static struct plan_program chain_led_by(struct arena *arena, const struct target *target,
                                        const chain_bodies *all, struct joining *members,
                                        int leader)
{
    chain_bodies own = {0};
    for (int i = leader; own.count < members[leader].size; i++) {
        if (leader_of(members, i) != leader)
            continue;
        members[i].body = own.count;
        list_push(arena, &own, all->items[i]);
    }
    return write_chain(arena, target, &own);
}

void gather_chains(struct arena *arena, const struct target *target, const chain_bodies *bodies,
                   struct plan *plan)
{
    link_list links = list_links(arena, target, bodies, plan);
    if (!links.count)
        return;
    struct joining *members = arena_new(arena, struct joining, (size_t)bodies->count);
    for (int i = 0; i < bodies->count; i++)
        members[i] = (struct joining){.leader = i, .size = 1};
    qsort(links.items, (size_t)links.count, sizeof *links.items, busiest_first);
    list_each (link, &links)
        join(members, *link);
    struct plan_program *programs = plan->programs.items;
    plan->programs.count = 0;
    for (int i = 0; i < bodies->count; i++) {
        if (members[i].leader != i)
            continue;
        members[i].program = plan->programs.count;
        programs[plan->programs.count++] =
            members[i].is_chained ? chain_led_by(arena, target, bodies, members, i) : programs[i];
    }
    list_each (launch, &plan->launches) {
        launch->body = members[launch->program].body;
        launch->program = members[leader_of(members, launch->program)].program;
    }
}
