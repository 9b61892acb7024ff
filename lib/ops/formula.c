// Recursive descent. Formulas come from the source alone, so their depth is bounded.
#include "ops/formula.h"

#include "graph/scalar.h"
#include "ops/axes.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct parser {
    struct call *call;
    LIST(struct term) bindings;
    const char *at;
    bool is_malformed;
};

// A node, or a number that has no dtype yet.
struct operand {
    struct node *node;
    bool is_number;
    double number;
};

// A sign comes before any that is a prefix of it.
static const struct infix {
    const char *sign;
    int precedence;
    enum scalar_op op;
    bool swaps, negates;
} infixes[] = {
    {"||", 1, SCALAR_OR, false, false},         {"&&", 2, SCALAR_AND, false, false},
    {"==", 3, SCALAR_EQUAL, false, false},      {"!=", 3, SCALAR_EQUAL, false, true},
    {"<=", 4, SCALAR_LESS_EQUAL, false, false}, {">=", 4, SCALAR_LESS_EQUAL, true, false},
    {"<", 4, SCALAR_LESS, false, false},        {">", 4, SCALAR_LESS, true, false},
    {"+", 5, SCALAR_ADD, false, false},         {"-", 5, SCALAR_SUB, false, false},
    {"*", 6, SCALAR_MUL, false, false},         {"/", 6, SCALAR_DIV, false, false},
};

static struct operand parse_choice(struct parser *parser);

static bool consume(struct parser *parser, const char *sign)
{
    parser->at += strspn(parser->at, " ");
    if (strncmp(parser->at, sign, strlen(sign)) != 0)
        return false;
    parser->at += strlen(sign);
    return true;
}

static void expect(struct parser *parser, const char *sign)
{
    parser->is_malformed |= !consume(parser, sign);
}

static struct operand number(double value)
{
    return (struct operand){.is_number = true, .number = value};
}

static struct operand computed(struct node *node)
{
    return (struct operand){.node = node};
}

static struct node *typed(const struct parser *parser, struct operand operand,
                          struct operand beside)
{
    if (!operand.is_number)
        return operand.node;
    enum dtype dtype = beside.node ? beside.node->dtype : parser->call->dtype;
    return ir_real(parser->call->graph, dtype, operand.number);
}

static struct node *unary(const struct parser *parser, enum scalar_op op, struct operand x)
{
    return ir_unary(parser->call->graph, op, typed(parser, x, x));
}

static struct node *binary(const struct parser *parser, enum scalar_op op, struct operand a,
                           struct operand b)
{
    return ir_binary(parser->call->graph, op, typed(parser, a, b), typed(parser, b, a));
}

static struct operand parse_function(struct parser *parser, const char *name)
{
    enum scalar_op op = 0;
    while (op < SCALAR_OP_COUNT && strcmp(scalar_op_name(op), name) != 0)
        op++;
    if (op == SCALAR_OP_COUNT) {
        parser->is_malformed = true;
        return computed(NULL);
    }
    struct operand first = parse_choice(parser);
    struct node *result = consume(parser, ",") ? binary(parser, op, first, parse_choice(parser))
                                               : unary(parser, op, first);
    expect(parser, ")");
    return computed(result);
}

static struct operand look_up(struct parser *parser, const char *name)
{
    list_each (binding, &parser->bindings)
        if (strcmp(binding->name, name) == 0)
            return computed(binding->node);
    if (strcmp(name, "inf") == 0)
        return number(INFINITY);
    if (find_parameter(&parser->call->schema->attributes, name))
        return number(call_real(parser->call, name));
    parser->is_malformed |= !call_input(parser->call, name);
    return computed(aligned_input(parser->call, name));
}

static struct operand parse_name(struct parser *parser)
{
    char name[32] = "";
    for (size_t i = 0; i + 1 < sizeof name && (isalnum(*parser->at) || *parser->at == '_'); i++)
        name[i] = *parser->at++;
    return consume(parser, "(") ? parse_function(parser, name) : look_up(parser, name);
}

static struct operand parse_operand(struct parser *parser)
{
    if (consume(parser, "-")) {
        struct operand x = parse_operand(parser);
        return x.is_number ? number(-x.number) : computed(unary(parser, SCALAR_NEG, x));
    }
    if (consume(parser, "!"))
        return computed(unary(parser, SCALAR_NOT, parse_operand(parser)));
    if (consume(parser, "(")) {
        struct operand inner = parse_choice(parser);
        expect(parser, ")");
        return inner;
    }
    if (!isdigit(*parser->at))
        return parse_name(parser);
    char *end;
    double value = strtod(parser->at, &end);
    parser->at = end;
    return number(value);
}

static const struct infix *consume_infix(struct parser *parser, int least_precedence)
{
    for (size_t i = 0; i < COUNT_OF(infixes); i++)
        if (infixes[i].precedence >= least_precedence && consume(parser, infixes[i].sign))
            return &infixes[i];
    return NULL;
}

static struct operand parse_infixes(struct parser *parser, int least_precedence)
{
    struct operand left = parse_operand(parser);
    for (const struct infix *infix; (infix = consume_infix(parser, least_precedence));) {
        struct operand right = parse_infixes(parser, infix->precedence + 1);
        left = computed(infix->swaps ? binary(parser, infix->op, right, left)
                                     : binary(parser, infix->op, left, right));
        if (infix->negates)
            left = computed(unary(parser, SCALAR_NOT, left));
    }
    return left;
}

static struct operand parse_choice(struct parser *parser)
{
    struct operand test = parse_infixes(parser, 1);
    if (!consume(parser, "?"))
        return test;
    struct operand yes = parse_choice(parser);
    expect(parser, ":");
    struct operand no = parse_choice(parser);
    return computed(
        ir_select(parser->call->graph, test.node, typed(parser, yes, no), typed(parser, no, yes)));
}

static void parse_definition(struct parser *parser)
{
    struct arena *arena = parser->call->graph->arena;
    parser->at += strspn(parser->at, " ");
    size_t length = strcspn(parser->at, " =");
    const char *name = arena_string(arena, parser->at, length);
    parser->at += length;
    expect(parser, "=");
    struct operand value = parse_choice(parser);
    expect(parser, ";");
    struct term term = {name, typed(parser, value, value)};
    list_push(arena, &parser->bindings, term);
}

struct node *formula(struct call *call, const char *text, const struct term *bindings, int count)
{
    struct parser parser = {.call = call, .at = text};
    for (int i = 0; i < count; i++) {
        if (!bindings[i].node)
            return NULL;
        list_push(call->graph->arena, &parser.bindings, bindings[i]);
    }
    while (!parser.is_malformed && strchr(parser.at, ';'))
        parse_definition(&parser);
    struct operand result = parse_choice(&parser);
    if (!parser.is_malformed && !*parser.at)
        return typed(&parser, result, result);
    fail(call->graph->error, ERROR_INTERNAL, "the formula \"%s\" is malformed", text);
    return NULL;
}

struct node *widened(struct call *call, struct node *x)
{
    return x && x->dtype == DTYPE_F16 ? ir_cast(call->graph, x, DTYPE_F32) : x;
}
