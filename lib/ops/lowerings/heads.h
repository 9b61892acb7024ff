// What the attention operators share. Tensors are [batch, heads, length, depth], and scores are
// [batch, heads, queries, keys]. Those given NULL return NULL.
#pragma once

#include "ops/lowerings.h"

enum { BATCH_AXIS, HEAD_AXIS, LENGTH_AXIS, DEPTH_AXIS };
enum { QUERY_AXIS = 2, KEY_AXIS = 3 };

struct attention {
    struct node *queries;
    struct node *keys, *values; // their heads divide the queries'
    double scale;               // 0 for the inverse root of the depth
    double softcap;             // 0 for none
    // These may be NULL. The first two broadcast to the scores.
    struct node *bias, *is_visible;
    struct node *sinks;  // [heads]: the score of one more key, whose value is zero
    bool may_see_no_key; // such a query gives zeros
};

// The scores after each step, in at least single precision; and the result, in the queries' dtype.
struct attended {
    struct node *scaled, *capped, *masked, *weights, *result;
};

// Takes the form that passes/attention.h recognises, unless something reads the scores.
bool attend(struct call *call, const struct attention *attention, struct attended *attended);

// From [batch, length, heads * depth], and back.
struct node *split_heads(struct call *call, struct node *x, int64_t heads);
struct node *join_heads(struct graph *graph, struct node *x);

// A tensor of one integer for each of the batch, as int32 that broadcasts to the scores.
struct node *per_sequence(struct call *call, const char *name, struct size batch);
// 0, 1, 2... from `first`, along the scores' queries; and from 0 along their keys.
struct node *query_places(struct graph *graph, struct node *first, struct size count);
struct node *key_places(struct graph *graph, struct size count);
// Both tests, of which the first may be NULL for none.
struct node *and_also(struct graph *graph, struct node *test, struct node *other);

bool check_paired(struct call *call, const char *first, const char *second);
// The input of that name, if it is given, and then `rows`.
struct node *after_past(struct call *call, const char *name, struct node *rows);
// The rows at `places`, of [batch or 1, 1, length, 1]. Those outside x are zeros.
struct node *rows_at(struct graph *graph, struct node *x, struct node *places);
