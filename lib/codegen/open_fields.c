#include "codegen/open_fields.h"

#include "graph/flow/flow.h"

int64_t set_field(struct open_fields *fields, int kind, int owner, int index, struct size size)
{
    if (size.open)
        list_push(fields->arena, &fields->fields,
                  (struct open_size){{kind, owner, index, 0}, size});
    return size_example(size);
}

bool require_int(struct open_fields *fields, struct size size)
{
    if (size.open && size_most(size) > INT32_MAX)
        list_push(fields->arena, &fields->ints, size);
    return size_example(size) <= INT32_MAX;
}

struct compiler {
    struct arena *arena;
    struct plan_sizes result;
    struct table steps, polynomials, conditions; // their numbers
};

static int *number_in(struct table *table, const void *key, size_t size)
{
    int *number = table_get(table, key, size);
    if (!number) {
        number = arena_copy(table->arena, &(int){-1}, sizeof(int));
        table_put(table, key, size, number);
    }
    return number;
}

static int add_step(struct compiler *compiler, enum size_op op, int64_t a, int64_t b)
{
    int *number = number_in(&compiler->steps, (int64_t[]){op, a, b}, 3 * sizeof(int64_t));
    if (*number < 0) {
        *number = compiler->result.steps.count;
        list_push(compiler->arena, &compiler->result.steps, (struct size_step){op, a, b});
    }
    return *number;
}

static int step_for(struct compiler *compiler, struct size size);

static int step_for_symbol(struct compiler *compiler, const struct symbol *symbol)
{
    static const enum size_op ops[] = {[SYMBOL_PRODUCT] = SIZE_PRODUCT,
                                       [SYMBOL_QUOTIENT] = SIZE_QUOTIENT,
                                       [SYMBOL_MIN] = SIZE_LESSER,
                                       [SYMBOL_MAX] = SIZE_GREATER};
    if (symbol->kind == SYMBOL_DIMENSION)
        return add_step(compiler, SIZE_EXTENT, symbol->dimension.input, symbol->dimension.axis);
    if (symbol->kind == SYMBOL_DATUM)
        return add_step(compiler, SIZE_REGISTER, symbol->datum.place, 0);
    int a = step_for(compiler, symbol->a);
    return add_step(compiler, ops[symbol->kind], a, step_for(compiler, symbol->b));
}

static int step_for_term(struct compiler *compiler, const struct sizes *sizes,
                         const struct monomial *term)
{
    int product = -1;
    for (int i = 0; i < monomial_degree(term); i++) {
        int symbol = step_for_symbol(compiler, symbol_numbered(sizes, term->symbols[i]));
        product = i ? add_step(compiler, SIZE_PRODUCT, product, symbol) : symbol;
    }
    if (product >= 0 && term->factor == 1)
        return product;
    int factor = step_for(compiler, SIZE(term->factor));
    return product < 0 ? factor : add_step(compiler, SIZE_PRODUCT, product, factor);
}

static int step_for(struct compiler *compiler, struct size size)
{
    if (!size.open)
        return add_step(compiler, SIZE_NUMBER, size.literal, 0);
    int *sum =
        number_in(&compiler->polynomials, &(intptr_t){(intptr_t)size.open}, sizeof(intptr_t));
    if (*sum >= 0)
        return *sum;
    for (int i = 0; i < size.open->count; i++) {
        int term = step_for_term(compiler, size.open->sizes, &size.open->terms[i]);
        *sum = i ? add_step(compiler, SIZE_SUM, *sum, term) : term;
    }
    return *sum;
}

static void add_condition(struct compiler *compiler, struct size size, int relation)
{
    struct plan_condition condition = {step_for(compiler, size), relation};
    int *number =
        number_in(&compiler->conditions, (int[]){condition.step, relation}, 2 * sizeof(int));
    if (*number < 0)
        list_push(compiler->arena, &compiler->result.conditions, condition);
    *number = 0;
}

condition_list conditions_at(struct arena *arena, const condition_list *all,
                             const struct premises *premises, int level)
{
    condition_list own = {0};
    list_each (condition, all)
        if (level_of_size(condition->size, premises) == level)
            list_push(arena, &own, *condition);
    return own;
}

condition_list conditions_on_inputs(struct arena *arena, const struct sizes *sizes)
{
    condition_list all = list_conditions(arena, sizes, NULL), own = {0};
    list_each (condition, &all)
        if (!size_has_data(condition->size))
            list_push(arena, &own, *condition);
    return own;
}

struct plan_sizes compile_sizes(const struct open_fields *fields, const condition_list *conditions)
{
    static const int relations[] = {[SIZE_IS_ZERO] = IS_ZERO,
                                    [SIZE_IS_NOT_ZERO] = IS_NOT_ZERO,
                                    [SIZE_IS_NOT_NEGATIVE] = IS_NOT_NEGATIVE};
    struct arena scratch = {0};
    struct compiler compiler = {.arena = fields->arena};
    compiler.steps.arena = compiler.polynomials.arena = compiler.conditions.arena = &scratch;
    list_each (condition, conditions)
        add_condition(&compiler, condition->size, relations[condition->relation]);
    list_each (size, &fields->ints)
        add_condition(&compiler, size_sub(INT32_MAX, *size), IS_NOT_NEGATIVE);
    list_each (open, &fields->fields) {
        struct open_field field = open->field;
        field.step = step_for(&compiler, open->size);
        list_push(fields->arena, &compiler.result.fields, field);
    }
    compiler.result.results =
        arena_new(fields->arena, int64_t, (size_t)compiler.result.steps.count);
    arena_free(&scratch);
    return compiler.result;
}
