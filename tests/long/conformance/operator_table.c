// Prints the table of docs/operators.md.
#include "ops/schema.h"

#include <stdio.h>

static void print_dtypes(unsigned dtypes)
{
    static const struct {
        const char *name;
        unsigned dtypes;
    } sets[] = {{"any", ANY}, {"numbers", NUMBERS}, {"floats", FLOATS}};
    const char *separator = "";
    for (size_t i = 0; i < sizeof sets / sizeof *sets && !*separator; i++)
        if ((dtypes & sets[i].dtypes) == sets[i].dtypes) {
            printf("%s", sets[i].name);
            dtypes &= ~sets[i].dtypes;
            separator = ", ";
        }
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (dtypes >> dtype & 1) {
            printf("%s%s", separator, dtype_name(dtype));
            separator = ", ";
        }
}

static void print_choices(const char *choices)
{
    printf(" = ");
    for (const char *at = choices; *at; at++)
        if (*at != '|')
            putchar(*at);
        else if (at[1])
            printf(" / ");
}

static void print_parameter(const struct parameter *parameter)
{
    const char *emphasis = parameter->is_read ? "**" : parameter->is_size ? "*" : "";
    printf("%s`%s`%s%s", emphasis, parameter->name, emphasis, parameter->is_repeated ? "…" : "");
    if (parameter->is_choice)
        print_choices(parameter->type);
    else if (parameter->fallback)
        printf(" = %s", parameter->fallback);
    else if (parameter->is_optional)
        printf("?");
    if (parameter->since > 1)
        printf(" (from %d)", parameter->since);
    if (parameter->until < NEWEST_OPSET)
        printf(" (to %d)", parameter->until);
}

static void print_parameters(const parameter_list *parameters)
{
    printf(" | ");
    list_each (parameter, parameters) {
        printf("%s", parameter == parameters->items ? "" : ", ");
        print_parameter(parameter);
    }
}

int main(void)
{
    struct arena arena = {0};
    printf("| Operator | From opset | Dtypes | Inputs | Attributes |\n|---|---|---|---|---|\n");
    for (int i = 0; operator_at(i); i++) {
        const struct onnx_operator *row = operator_at(i);
        const struct schema *schema = schema_parse(&arena, row, EVERY_OPSET);
        printf("| %s | %d | ", row->name, row->since);
        print_dtypes(row->dtypes);
        print_parameters(&schema->inputs);
        print_parameters(&schema->attributes);
        printf(" |\n");
    }
    arena_free(&arena);
    return 0;
}
