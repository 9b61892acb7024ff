#include "executable/sizes.h"

#include "base/util.h"
#include "executable/plan.h"

// False on overflow, where the result is the largest number.
static bool take_step(const struct size_step *step, const struct shape *inputs,
                      const int64_t *results, int64_t *result)
{
    if (step->op == SIZE_NUMBER || step->op == SIZE_EXTENT) {
        *result = step->op == SIZE_NUMBER ? step->a : inputs[step->a].dims[step->b];
        return true;
    }
    int64_t a = results[step->a], b = results[step->b];
    bool fits = true;
    if (step->op == SIZE_SUM)
        fits = !__builtin_add_overflow(a, b, result);
    else if (step->op == SIZE_PRODUCT)
        fits = !__builtin_mul_overflow(a, b, result);
    else if (step->op == SIZE_QUOTIENT)
        *result = b > 0 ? floor_div(a, b) : 0;
    else
        *result = step->op == SIZE_LESSER ? min64(a, b) : max64(a, b);
    if (!fits)
        *result = INT64_MAX;
    return fits;
}

static bool holds(const struct plan_condition *condition, int64_t value)
{
    return condition->relation == IS_NOT_NEGATIVE
               ? value >= 0
               : (value == 0) == (condition->relation == IS_ZERO);
}

bool plan_accepts(const struct plan *plan, const struct shape *inputs)
{
    const struct plan_sizes *sizes = &plan->sizes;
    int done = 0;
    list_each (condition, &sizes->conditions) {
        for (; done <= condition->step; done++)
            if (!take_step(&sizes->steps.items[done], inputs, sizes->results,
                           &sizes->results[done]))
                return false;
        if (!holds(condition, sizes->results[condition->step]))
            return false;
    }
    return true;
}

static int64_t *field_of_launch(struct plan_launch *launch, const struct open_field *field)
{
    switch (field->kind) {
    case FIELD_GROUPS:
        return &launch->groups;
    case FIELD_FLOPS:
        return &launch->flops;
    case FIELD_TRAFFIC:
        return &launch->bytes;
    case FIELD_SIZE:
        return &launch->sizes.items[field->index];
    case FIELD_OFFSET:
        return &launch->arguments.items[field->index].offset;
    case FIELD_BYTES:
        return &launch->arguments.items[field->index].bytes;
    default:
        return &launch->arguments.items[field->index].skip;
    }
}

static int64_t *field_of(struct plan *plan, const struct open_field *field)
{
    switch (field->kind) {
    case FIELD_ARENA_BYTES:
        return &plan->arena_bytes;
    case FIELD_COUNTER_BYTES:
        return &plan->counter_bytes;
    case FIELD_INPUT_BYTES:
        return &plan->inputs.items[field->owner].bytes;
    case FIELD_OUTPUT_BYTES:
        return &plan->outputs.items[field->owner].bytes;
    case FIELD_INPUT_EXTENT:
        return &plan->inputs.items[field->owner].shape.dims[field->index];
    case FIELD_OUTPUT_EXTENT:
        return &plan->outputs.items[field->owner].shape.dims[field->index];
    default:
        return field_of_launch(&plan->launches.items[field->owner], field);
    }
}

// The conditions bound every tensor, so only a count of operations can overflow.
void plan_resize(struct plan *plan, const struct shape *inputs)
{
    const struct plan_sizes *sizes = &plan->sizes;
    for (int i = 0; i < sizes->steps.count; i++)
        take_step(&sizes->steps.items[i], inputs, sizes->results, &sizes->results[i]);
    list_each (field, &sizes->fields)
        *field_of(plan, field) = sizes->results[field->step];
}
