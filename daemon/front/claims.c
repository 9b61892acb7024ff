#include "daemon/front/claims.h"

#include "base/util.h"
#include "daemon/front/service.h"
#include "daemon/role.h"

#include <string.h>

// A helper asks about each weight. One that has gone quiet, as on a file that does not answer, must
// not hold up the others.
#define PATIENCE_NS INT64_C(3000000000)

static bool is_same(const struct digest *a, const struct digest *b)
{
    return strcmp(a->hex, b->hex) == 0;
}

// Until when the load is to wait for another.
static int64_t due_time(const struct load *load)
{
    int64_t due_ns = 0;
    const struct load *other;
    TAILQ_FOREACH (other, queue_all(), entry)
        for (int i = 0; other != load && i < other->claims.count; i++)
            if (is_same(&other->claims.keys[i], &load->claims.wanted))
                due_ns =
                    max64(due_ns, (*other->claims.wanted.hex ? monotonic_ns() : other->heard_ns) +
                                      PATIENCE_NS);
    return due_ns;
}

// The newest.
static const struct loaded_plan *plan_made_by(const struct digest *key)
{
    for (int i = handles_all_plans()->count - 1; i >= 0; i--) {
        const struct loaded_plan *plan = registry_at(handles_all_plans(), i);
        if (is_same(&plan->request_key, key))
            return plan;
    }
    return NULL;
}

// Where a graph has the answer, there is no work that others could wait for.
static void grant(struct load *load)
{
    struct claims *claims = &load->claims;
    const struct loaded_plan *plan = plan_made_by(&claims->wanted);
    if (!plan && claims->count < (int)COUNT_OF(claims->keys))
        claims->keys[claims->count++] = claims->wanted;
    *claims->wanted.hex = '\0';
    load->heard_ns = monotonic_ns();
    op_start(&service.message, "granted");
    process_send(load->helper, &service.message,
                 (struct cargo){plan ? plan->executable : NULL, NULL});
}

void claims_request(struct load *load, const struct digest *key)
{
    load->claims.wanted = *key;
    if (due_time(load) <= monotonic_ns()) {
        grant(load);
        return;
    }
    load_count_merge(load);
    queue_wake();
}

int64_t claims_dispatch(void)
{
    int64_t next_ns = INT64_MAX;
    struct load *load;
    TAILQ_FOREACH (load, queue_all(), entry) {
        if (!*load->claims.wanted.hex)
            continue;
        int64_t due_ns = due_time(load);
        if (due_ns <= monotonic_ns())
            grant(load);
        else
            next_ns = min64(next_ns, due_ns);
    }
    return next_ns;
}
