#include "compile/coverage.h"

bool plan_examples(struct arena *arena, const struct lower_request *request,
                   const struct plan_options *options, const range_list *ranges,
                   example_list *examples, struct error *error)
{
    (void)options;
    *examples = (example_list){0};
    list_push(arena, examples, request->example);
    return !ranges->count || fail(error, ERROR_UNSUPPORTED, "not supported: ranges of sizes");
}
