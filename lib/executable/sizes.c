#include "executable/sizes.h"

#include "base/util.h"
#include "executable/plan.h"

struct known {
    const struct shape *inputs;
    int64_t *registers;
};

// False on overflow, where the result is the largest number of its sign.
static bool take_step(const struct size_step *step, struct known known, const int64_t *results,
                      int64_t *result)
{
    if (step->op < SIZE_SUM) {
        *result = step->op == SIZE_NUMBER   ? step->a
                  : step->op == SIZE_EXTENT ? known.inputs[step->a].dims[step->b]
                                            : known.registers[step->a];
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
        *result = (a < 0) != (step->op == SIZE_PRODUCT && b < 0) ? -INT64_MAX : INT64_MAX;
    return fits;
}

static bool holds(const struct plan_condition *condition, int64_t value)
{
    return condition->relation == IS_NOT_NEGATIVE
               ? value >= 0
               : (value == 0) == (condition->relation == IS_ZERO);
}

// Returns how many steps it has taken, or -1.
static int check_conditions(const struct plan_sizes *sizes, struct known known)
{
    int done = 0;
    list_each (condition, &sizes->conditions) {
        for (; done <= condition->step; done++)
            if (!take_step(&sizes->steps.items[done], known, sizes->results, &sizes->results[done]))
                return -1;
        if (!holds(condition, sizes->results[condition->step]))
            return -1;
    }
    return done;
}

bool plan_accepts(const struct plan *plan, const struct shape *inputs)
{
    return check_conditions(&plan->sizes, (struct known){inputs, NULL}) >= 0;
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
    case FIELD_VALUE:
        return field->index ? &plan->instructions.items[field->owner].counter_bytes
                            : &plan->instructions.items[field->owner].value;
    default:
        return field_of_launch(&plan->launches.items[field->owner], field);
    }
}

// The conditions bound every tensor, so only a count of operations can overflow. Registers change
// only after the last step.
static void set_fields(struct plan *plan, const struct plan_sizes *sizes, struct known known,
                       int done)
{
    for (int i = done; i < sizes->steps.count; i++)
        take_step(&sizes->steps.items[i], known, sizes->results, &sizes->results[i]);
    list_each (field, &sizes->fields)
        *(field->kind == FIELD_REGISTER ? &known.registers[field->owner] : field_of(plan, field)) =
            sizes->results[field->step];
}

void plan_resize(struct plan *plan, const struct shape *inputs)
{
    set_fields(plan, &plan->sizes, (struct known){inputs, NULL}, 0);
}

bool plan_follow_sizes(struct plan *plan, const struct plan_sizes *sizes,
                       const struct shape *inputs, int64_t *registers)
{
    struct known known = {inputs, registers};
    int done = check_conditions(sizes, known);
    if (done >= 0)
        set_fields(plan, sizes, known, done);
    return done >= 0;
}
