#include "daemon/front/strikes.h"

#include "base/util.h"
#include "daemon/front/service.h"
#include "daemon/log.h"

#include <string.h>
#include <sys/queue.h>

struct strike {
    int64_t uid;
    struct digest hash;
    int64_t faults, kills; // crashes and hangs; SIGKILLs from outside
    int64_t until_ns;      // they are forgotten then
    int64_t alone_until_ns;
    LIST_ENTRY(strike) entry;
};

static LIST_HEAD(, strike) strikes;

static struct strike *find(int64_t uid, const struct digest *hash)
{
    struct strike *strike;
    LIST_FOREACH (strike, &strikes, entry)
        if (strike->uid == uid && strncmp(strike->hash.hex, hash->hex, sizeof hash->hex) == 0)
            break;
    return strike;
}

// The out-of-memory killer, or an operator, may strike while an innocent graph runs. So a kill
// counts for half, and only until the graph next finishes a run.
static bool is_out(const struct strike *strike)
{
    return strike->faults + strike->kills / 2 >= service.config.strikes;
}

static void forget_until(int64_t time_ns)
{
    for (struct strike *next, *strike = LIST_FIRST(&strikes); strike; strike = next) {
        next = LIST_NEXT(strike, entry);
        if (strike->until_ns <= time_ns) {
            LIST_REMOVE(strike, entry);
            free(strike);
        }
    }
}

static struct strike *renew(const struct suspect *suspect, bool from_outside)
{
    int64_t now_ns = monotonic_ns();
    forget_until(now_ns);
    struct strike *strike = find(suspect->uid, &suspect->hash);
    if (!strike) {
        strike = allocate_one(struct strike);
        *strike = (struct strike){.uid = suspect->uid, .hash = suspect->hash};
        LIST_INSERT_HEAD(&strikes, strike, entry);
    }
    strike->until_ns = now_ns + service.config.refusal_seconds * 1000000000;
    if (!from_outside)
        strike->alone_until_ns = strike->until_ns;
    return strike;
}

void strikes_suspect(const struct suspect *suspect, bool from_outside)
{
    renew(suspect, from_outside);
}

void strikes_add(const struct suspect *suspect, bool from_outside)
{
    struct strike *strike = renew(suspect, from_outside);
    strike->faults += !from_outside;
    strike->kills += from_outside;
    if (is_out(strike))
        log_line(
            LOG_WARNING, "graph %.12s keeps killing the executor: refused to uid %lld for %lld s",
            strike->hash.hex, (long long)strike->uid, (long long)service.config.refusal_seconds);
}

void strikes_pardon(const struct suspect *suspect)
{
    struct strike *strike = find(suspect->uid, &suspect->hash);
    if (strike)
        strike->kills = 0;
}

bool strikes_exist(int64_t uid, const struct digest *hash)
{
    return find(uid, hash) != NULL;
}

int64_t strikes_isolation(int64_t uid, const struct digest *hash)
{
    const struct strike *strike = find(uid, hash);
    return strike ? strike->alone_until_ns : 0;
}

int64_t strikes_refusal(int64_t uid, const struct digest *hash)
{
    const struct strike *strike = find(uid, hash);
    return strike && is_out(strike) ? strike->until_ns : 0;
}
