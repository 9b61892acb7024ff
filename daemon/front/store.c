#include "daemon/front/store.h"

#include "base/pages.h"
#include "base/source.h"
#include "base/util.h"

#include <fcntl.h>
#include <search.h>
#include <string.h>

static void *weights_by_key;
static int64_t segments_made, bytes_read_by_graphs;

// A weight begins with its key.
static int compare_keys(const void *a, const void *b)
{
    return strncmp(a, b, sizeof(struct digest) - 1);
}

static bool is_as_it_was(const struct segment *segment)
{
    return segment->is_memory || file_is_unchanged(segment->file->fd, &segment->status);
}

static void withdraw(struct stored_weight *weight)
{
    if (!weight->is_withdrawn)
        tdelete(weight, &weights_by_key, compare_keys);
    weight->is_withdrawn = true;
}

struct stored_weight *store_find(const struct digest *key)
{
    struct stored_weight **found = tfind(key, &weights_by_key, compare_keys);
    if (!found || is_as_it_was((*found)->segment))
        return found ? *found : NULL;
    withdraw(*found);
    return NULL;
}

static void add_to(struct holding *holding, struct stored_weight *weight)
{
    if ((holding->count & (holding->count - 1)) == 0) {
        holding->weights =
            reallocarray(holding->weights, (size_t)max64(2 * (int64_t)holding->count, 1),
                         sizeof(struct stored_weight *));
        if (!holding->weights)
            out_of_memory();
    }
    holding->weights[holding->count++] = weight;
    weight->holders++;
}

bool store_hold(struct holding *holding, const struct digest *key)
{
    struct stored_weight *weight = store_find(key);
    if (weight)
        add_to(holding, weight);
    return weight;
}

void store_hold_all(struct holding *holding, const struct holding *other)
{
    for (int i = 0; i < other->count; i++)
        add_to(holding, other->weights[i]);
}

static void add_weight(struct holding *holding, struct segment *segment,
                       const struct packed_weight *packed)
{
    struct stored_weight *weight = allocate_one(struct stored_weight);
    *weight =
        (struct stored_weight){packed->key, segment, packed->offset, packed->bytes, .holders = 0};
    if (!tsearch(weight, &weights_by_key, compare_keys))
        out_of_memory();
    segment->weights++;
    add_to(holding, weight);
}

// Frees the parts that hold no weight now, or else all of it.
static void trim_segment(struct segment *segment, const struct hole *holes, int count)
{
    if (segment->weights == 0) {
        descriptor_release(segment->file);
        free(segment);
    } else if (segment->is_memory) {
        punch_later(segment->file->fd, holes, count);
    }
}

void store_add_segment(struct holding *holding, struct descriptor *file,
                       const struct packed_weight *weights, int count)
{
    struct segment *segment = allocate_one(struct segment);
    int seals = fcntl(file->fd, F_GET_SEALS);
    *segment = (struct segment){++segments_made, descriptor_hold(file),
                                .is_memory = seals >= 0 && (seals & F_SEAL_SHRINK)};
    fstat(file->fd, &segment->status);
    struct hole *holes = allocate((size_t)count + 1, sizeof *holes);
    int hole_count = 0;
    for (int i = 0; i < count; i++) {
        if (store_hold(holding, &weights[i].key))
            holes[hole_count++] = (struct hole){weights[i].offset, whole_pages(weights[i].bytes)};
        else
            add_weight(holding, segment, &weights[i]);
    }
    trim_segment(segment, holes, hole_count);
    free(holes);
}

static int by_place(const void *left, const void *right)
{
    const struct stored_weight *a = *(struct stored_weight *const *)left;
    const struct stored_weight *b = *(struct stored_weight *const *)right;
    int64_t order =
        a->segment != b->segment ? a->segment->serial - b->segment->serial : a->offset - b->offset;
    return (order > 0) - (order < 0);
}

static void sort(struct holding *holding)
{
    if (holding->count)
        qsort(holding->weights, (size_t)holding->count, sizeof(struct stored_weight *), by_place);
}

int64_t store_bytes_in(struct holding *holding)
{
    int64_t bytes = 0;
    sort(holding);
    for (int i = 0; i < holding->count; i++)
        if (i == 0 || holding->weights[i] != holding->weights[i - 1])
            bytes += holding->weights[i]->bytes;
    return bytes;
}

// Returns where it lay.
static struct hole remove_weight(struct stored_weight *weight)
{
    struct hole hole = {weight->offset, whole_pages(weight->bytes)};
    withdraw(weight);
    weight->segment->weights--;
    registry_free(&weight->payers);
    free(weight);
    return hole;
}

void store_let_go(struct holding *holding)
{
    if (holding->count == 0)
        return;
    sort(holding);
    struct hole *holes = allocate((size_t)holding->count, sizeof *holes);
    for (int i = 0; i < holding->count;) {
        struct segment *segment = holding->weights[i]->segment;
        int hole_count = 0;
        for (; i < holding->count && holding->weights[i]->segment == segment; i++)
            if (--holding->weights[i]->holders == 0)
                holes[hole_count++] = remove_weight(holding->weights[i]);
        trim_segment(segment, holes, hole_count);
    }
    free(holes);
    free(holding->weights);
    *holding = (struct holding){0};
}

// Returns the bytes that the account gains or loses by this.
static int64_t count_payer(const struct holding *holding, const struct account *account, int sign)
{
    int64_t bytes = 0, payer = (intptr_t)account;
    for (int i = 0; i < holding->count; i++) {
        struct stored_weight *weight = holding->weights[i];
        int *graphs = registry_find(&weight->payers, payer);
        if (!graphs) {
            registry_add(&weight->payers, payer, graphs = allocate_one(int));
            bytes += weight->bytes;
        }
        if ((*graphs += sign) == 0) {
            free(registry_remove(&weight->payers, payer));
            bytes -= weight->bytes;
        }
    }
    bytes_read_by_graphs += account->parent ? 0 : bytes;
    return bytes;
}

bool store_charge(const struct holding *holding, struct account *account, int64_t more_bytes,
                  struct error *error)
{
    bool fits = true;
    for (struct account *payer = account; payer; payer = payer->parent) {
        int64_t bytes = count_payer(holding, payer, 1) + more_bytes;
        struct account alone = *payer;
        alone.parent = NULL;
        fits = fits && account_fits(&alone, RESOURCE_DEVICE_BYTES, bytes, error);
        payer->used[RESOURCE_DEVICE_BYTES] += bytes;
    }
    if (!fits)
        store_refund(holding, account, more_bytes);
    return fits;
}

void store_refund(const struct holding *holding, struct account *account, int64_t more_bytes)
{
    for (; account; account = account->parent)
        account->used[RESOURCE_DEVICE_BYTES] += count_payer(holding, account, -1) - more_bytes;
}

int64_t store_bytes(void)
{
    return bytes_read_by_graphs;
}

// Past so many files, the oldest is only checked again.
bool store_was_checked(const struct digest *stamp, bool is_sound)
{
    static struct digest stamps[1024];
    static size_t count;
    for (size_t i = 0; i < count && i < COUNT_OF(stamps); i++)
        if (compare_keys(&stamps[i], stamp) == 0)
            return true;
    if (is_sound)
        stamps[count++ % COUNT_OF(stamps)] = *stamp;
    return is_sound;
}
