#include "codegen/emit/scalar_text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "codegen/emit/dialect.h"
#include "graph/scalar.h"

extern const char skeleton_helpers[], skeleton_helpers_half[], skeleton_helpers_native[];

// In a pattern, #0 to #2 are the operands, @ is their type, ~ the integer of that size, and $ their
// width.
struct patterns {
    const char *real, *whole, *fast_single;
};

#define WRAPPING(sign) "as_@$(as_u@$(#0) " sign " as_u@$(#1))"
#define SAFE_DIVISOR "(#1 == 0 || #1 == -1 ? (@$)1 : #1)"
#define LAST_BIT "(u@$)(8 * sizeof(@) - 1)"
#define SELECTION "convert_~$(#0) != 0 ? #1 : #2"
#define COMPARISON(sign) "convert_int$(#0 " sign " #1) & 1"

static const struct patterns operations[SCALAR_OP_COUNT] = {
    [SCALAR_NEG] = {"-#0", "as_@$(-as_u@$(#0))", NULL},
    [SCALAR_ABS] = {"fabs(#0)", "as_@$(abs(#0))", NULL},
    [SCALAR_NOT] = {NULL, "#0 ^ 1", NULL},
    [SCALAR_FLOOR] = {"floor(#0)", NULL, NULL},
    [SCALAR_CEIL] = {"ceil(#0)", NULL, NULL},
    [SCALAR_ROUND] = {"rint(#0)", NULL, NULL},
    [SCALAR_EXP] = {"exp(#0)", NULL, "fast_exp$(#0)"},
    [SCALAR_EXPM1] = {"expm1(#0)", NULL, "fast_expm1$(#0)"},
    [SCALAR_LOG] = {"log(#0)", NULL, NULL},
    [SCALAR_LOG1P] = {"log1p(#0)", NULL, NULL},
    [SCALAR_SQRT] = {"sqrt(#0)", NULL, NULL},
    [SCALAR_ERF] = {"erf(#0)", NULL, "fast_erf$(#0)"},
    [SCALAR_SIN] = {"sin(#0)", NULL, "fast_sine$(#0, 0)"},
    [SCALAR_COS] = {"cos(#0)", NULL, "fast_sine$(#0, 1)"},
    [SCALAR_TANH] = {"tanh(#0)", NULL, "fast_tanh$(#0)"},
    [SCALAR_SIGMOID] = {"1.0f / (1.0f + exp(-#0))", NULL, "fast_recip$(one_plus_exp$(-#0))"},
    [SCALAR_ADD] = {"#0 + #1", WRAPPING("+"), NULL},
    [SCALAR_SUB] = {"#0 - #1", WRAPPING("-"), NULL},
    [SCALAR_MUL] = {"#0 * #1", WRAPPING("*"), NULL},
    [SCALAR_DIV] = {"#0 / #1",
                    "#1 == 0 ? (@$)0 : #1 == -1 ? as_@$(-as_u@$(#0)) : #0 / " SAFE_DIVISOR, NULL},
    [SCALAR_REM] = {"fmod(#0, #1)", "#0 % " SAFE_DIVISOR, NULL},
    [SCALAR_POW] = {"pow(#0, #1)", "convert_@$(whole_power$(convert_long$(#0), convert_long$(#1)))",
                    NULL},
    [SCALAR_MIN] = {"#1 < #0 || #1 != #1 ? #1 : #0", "min(#0, #1)", NULL},
    [SCALAR_MAX] = {"#1 > #0 || #1 != #1 ? #1 : #0", "max(#0, #1)", NULL},
    [SCALAR_EQUAL] = {COMPARISON("=="), COMPARISON("=="), NULL},
    [SCALAR_LESS] = {COMPARISON("<"), COMPARISON("<"), NULL},
    [SCALAR_LESS_EQUAL] = {COMPARISON("<="), COMPARISON("<="), NULL},
    [SCALAR_AND] = {NULL, "#0 & #1", NULL},
    [SCALAR_OR] = {NULL, "#0 | #1", NULL},
    [SCALAR_XOR] = {NULL, "#0 ^ #1", NULL},
    [SCALAR_SELECT] = {SELECTION, SELECTION, NULL},
    [SCALAR_ATAN] = {"atan(#0)", NULL, "fast_atan$(#0)"},
    [SCALAR_COPYSIGN] = {"copysign(#0, #1)", NULL, NULL},
    [SCALAR_BIT_AND] = {NULL, "#0 & #1", NULL},
    [SCALAR_BIT_OR] = {NULL, "#0 | #1", NULL},
    [SCALAR_BIT_XOR] = {NULL, "#0 ^ #1", NULL},
    [SCALAR_SHIFT_LEFT] = {NULL, "as_u@$(#1) > " LAST_BIT " ? (@$)0 : " WRAPPING("<<"), NULL},
    [SCALAR_SHIFT_RIGHT] = {NULL, "#0 >> as_@$(min(as_u@$(#1), " LAST_BIT "))", NULL},
    [SCALAR_MULTIPLY_ADD] = {"MAD(#0, #1, #2)", NULL, NULL},
    [SCALAR_DEQUANTIZE] = {"convert_@$(#0 - #1) * #2", "(#0 - #1) * #2", NULL},
};

// Beside half multiplicands, whose rounding is a thousand times coarser than these.
static const char *const quick_operations[SCALAR_OP_COUNT] = {
    [SCALAR_ERF] = "quick_erf$(#0)",
    [SCALAR_SIGMOID] = "native_recip(1.0f + native_exp(-#0))",
};

static const char *const selections[SCALAR_OP_COUNT] = {
    [SCALAR_MIN] = "select(#0, #1, #1 < #0 || #1 != #1)",
    [SCALAR_MAX] = "select(#0, #1, #1 > #0 || #1 != #1)",
    [SCALAR_SELECT] = "select(#2, #1, convert_~$(#0) != 0)",
};

// A float becomes an integer by way of the widest that its registers hold.
#define SATURATED(type, lowest, highest)                                                           \
    "clamp(" type "_from_@$(#0), (" type "$)" lowest ", (" type "$)" highest ")"

static const struct {
    const char *memory, *registers, *wrap, *from_real;
} types[DTYPE_COUNT] = {
    [DTYPE_F16] = {"ushort", "float", "#0", "float_from_half$(half_from_@$(#0))"},
    [DTYPE_F32] = {"float", "float", "#0", "convert_float$(#0)"},
    [DTYPE_F64] = {"double", "double", "#0", "convert_double$(#0)"},
    [DTYPE_I8] = {"char", "int", "(((#0) & 255) ^ 128) - 128", SATURATED("int", "-128", "127")},
    [DTYPE_U8] = {"uchar", "int", "(#0) & 255", SATURATED("int", "0", "255")},
    [DTYPE_I16] = {"short", "int", "(((#0) & 65535) ^ 32768) - 32768",
                   SATURATED("int", "-32768", "32767")},
    [DTYPE_U16] = {"ushort", "int", "(#0) & 65535", SATURATED("int", "0", "65535")},
    [DTYPE_I32] = {"int", "int", "#0", "int_from_@$(#0)"},
    [DTYPE_U32] = {"uint", "long", "(#0) & 4294967295L", SATURATED("long", "0", "4294967295L")},
    [DTYPE_I64] = {"long", "long", "#0", "long_from_@$(#0)"},
    [DTYPE_BOOL] = {"uchar", "int", "((#0) != 0) & 1", "convert_int$(#0 != 0) & 1"},
};

const char *memory_type(enum dtype dtype)
{
    return types[dtype].memory;
}

const char *register_type(enum dtype dtype)
{
    return types[dtype].registers;
}

static bool is_wide(const char *type)
{
    return strcmp(type, "long") == 0 || strcmp(type, "double") == 0;
}

int register_size(enum dtype dtype)
{
    return is_wide(register_type(dtype)) ? 8 : 4;
}

const char *vector_type(struct writer *writer, const char *type, int width)
{
    return width == 1 ? type : arena_printf(writer->arena, "%s%d", type, width);
}

static const char *real_text(struct arena *arena, double value, bool is_double)
{
    if (isnan(value))
        return is_double ? "((double)NAN)" : "NAN";
    if (isinf(value))
        return arena_printf(arena, "(%s%s)", value < 0 ? "-" : "",
                            is_double ? "HUGE_VAL" : "INFINITY");
    const char *digits = arena_printf(arena, "%.*g", is_double ? 17 : 9, value);
    const char *point = strpbrk(digits, ".e") ? "" : ".0";
    return arena_printf(arena, signbit(value) ? "(%s%s%s)" : "%s%s%s", digits, point,
                        is_double ? "" : "f");
}

const char *literal_text(struct arena *arena, enum dtype dtype, union scalar value)
{
    bool is_long = register_size(dtype) == 8;
    if (dtype_is_float(dtype))
        return real_text(arena, is_long ? value.real : (float)value.real, is_long);
    if (value.integer == (is_long ? INT64_MIN : INT32_MIN))
        return is_long ? "LONG_MIN" : "INT_MIN";
    return arena_printf(arena, value.integer < 0 ? "(%" PRId64 "%s)" : "%" PRId64 "%s",
                        value.integer, is_long ? "L" : "");
}

static const char *fill(struct writer *writer, const char *pattern, const char *type, int width,
                        const char *const *operands);

static const char *find_helper(struct writer *writer, const char *head)
{
    const struct target *target = writer->target;
    const char *found = strstr(skeleton_helpers_half, head);
    if (found && is_integrated_gpu(target) && target->has_fp16) {
        sections_declare(
            &writer->sections, "native halves",
            "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n");
        return found;
    }
    found = has_accurate_natives(target) ? strstr(skeleton_helpers_native, head) : NULL;
    return found ? found : strstr(skeleton_helpers, head);
}

// Declares the paragraph of kernels/common/helpers.cl that defines `name$`, if one does.
static void declare_helper(struct writer *writer, const char *name, size_t length, int width)
{
    const char *head = arena_printf(writer->arena, "OWN(%.*s$)", (int)length, name);
    const char *start = find_helper(writer, head);
    if (!start)
        return;
    const char *key = arena_printf(writer->arena, "%s%d", head, width);
    if (!sections_declare(&writer->sections, key, ""))
        return;
    while (start[-1] != '\n')
        start--;
    const char *end = strstr(start, "\n}\n") + 3;
    const char *paragraph = arena_string(writer->arena, start, (size_t)(end - start));
    text_printf(&writer->sections.helpers, "%s\n", fill(writer, paragraph, "", width, NULL));
}

// A name before the width and a bracket may be a helper's.
static void fill_width(struct writer *writer, struct text *text, bool is_call, int width)
{
    const char *start = text_string(text), *end = start + text->length, *name = end;
    while (name > start && strchr("abcdefghijklmnopqrstuvwxyz_1", name[-1]))
        name--;
    if (is_call && name < end)
        declare_helper(writer, name, (size_t)(end - name), width);
    if (width > 1)
        text_printf(text, "%d", width);
}

static const char *fill(struct writer *writer, const char *pattern, const char *type, int width,
                        const char *const *operands)
{
    struct text text = {.arena = writer->arena};
    for (const char *at = pattern; *at; at++) {
        int plain = (int)strcspn(at, operands ? "#@~$" : "$");
        text_printf(&text, "%.*s", plain, at);
        at += plain;
        if (*at == '#' && operands)
            text_append(&text, operands[*++at - '0']);
        else if (*at == '@')
            text_append(&text, type);
        else if (*at == '~')
            text_append(&text, is_wide(type) ? "long" : "int");
        else if (*at == '$')
            fill_width(writer, &text, at[1] == '(', width);
        else
            break;
    }
    return text_string(&text);
}

const char *wrap_text(struct writer *writer, enum dtype dtype, int width, const char *x)
{
    return fill(writer, types[dtype].wrap, "", width, &x);
}

static bool takes_fast_helpers(const struct target *target)
{
    return target->kind == TARGET_CPU || has_accurate_natives(target);
}

static const char *own_pattern(const struct writer *writer, enum scalar_op op)
{
    const struct node *root = writer->kernel->root;
    bool has_natives =
        writer->target->kind == TARGET_NVIDIA || has_accurate_natives(writer->target);
    if (quick_operations[op] && has_natives && root && root->stage->problem->half)
        return quick_operations[op];
    // The sine needs a true fma.
    if ((op == SCALAR_SIN || op == SCALAR_COS) && writer->target->kind != TARGET_CPU)
        return NULL;
    return takes_fast_helpers(writer->target) ? operations[op].fast_single : NULL;
}

// With AVX-512, PoCL 3.1's library gets vectors of doubles wrong: pow misses by 2^99, and fmod
// never returns.
static bool needs_single_lanes(const struct writer *writer, enum scalar_op op, enum dtype dtype)
{
    bool is_library_call = scalar_op_is_transcendental(op) || op == SCALAR_REM || op == SCALAR_POW;
    return is_library_call && dtype == DTYPE_F64 && writer->target->kind == TARGET_CPU;
}

static const char *lane_by_lane(struct writer *writer, enum scalar_op op, int width,
                                const char *const *operands)
{
    struct text text = {.arena = writer->arena};
    text_printf(&text, "(double%d)(", width);
    for (int lane = 0; lane < width; lane++) {
        const char *lanes[3];
        for (int i = 0; i < scalar_op_arity(op); i++)
            lanes[i] =
                arena_printf(writer->arena, "((double%d)(%s)).s%x", width, operands[i], lane);
        text_printf(&text, "%s%s", fill(writer, operations[op].real, "double", 1, lanes),
                    lane + 1 < width ? ", " : ")");
    }
    return text_string(&text);
}

// Of vectors, clang makes `?:` three bitwise operations, which Mesa does not put together again.
static bool chooses_by_select(const struct writer *writer, bool is_vector)
{
    return is_vector && has_narrow_integers(writer->target);
}

const char *operation_text(struct writer *writer, enum scalar_op op, enum dtype dtype, int width,
                           const char *const *operands)
{
    const struct patterns *patterns = &operations[op];
    if (width > 1 && needs_single_lanes(writer, op, dtype))
        return lane_by_lane(writer, op, width, operands);
    if (dtype_is_float(dtype)) {
        const char *own = dtype == DTYPE_F64 ? NULL : own_pattern(writer, op);
        if (selections[op] && chooses_by_select(writer, width > 1))
            own = selections[op];
        return fill(writer, own ? own : patterns->real, register_type(dtype), width, operands);
    }
    const char *text = fill(writer, patterns->whole, register_type(dtype), width, operands);
    bool may_leave_range = (op != SCALAR_NOT && op <= SCALAR_POW) || op == SCALAR_SHIFT_LEFT;
    return may_leave_range ? wrap_text(writer, dtype, width, text) : text;
}

const char *bound_text(struct writer *writer, enum scalar_op op, int width, const char *x,
                       const char *bound)
{
    const char *test =
        arena_printf(writer->arena, "%s %c %s", bound, op == SCALAR_MIN ? '<' : '>', x);
    if (chooses_by_select(writer, width > 1))
        return arena_printf(writer->arena, "select(%s, %s, %s)", x, bound, test);
    return arena_printf(writer->arena, "%s ? %s : %s", test, bound, x);
}

// Each is one instruction: x86 has the first, and GPUs the second.
const char *confined_text(struct writer *writer, enum scalar_op op, int width, const char *x,
                          const char *bound)
{
    static const char *const patterns[2][2] = {{"#0 < #1 ? #0 : #1", "#0 > #1 ? #0 : #1"},
                                               {"fmin(#0, #1)", "fmax(#0, #1)"}};
    return fill(writer, patterns[writer->target->kind != TARGET_CPU][op == SCALAR_MAX], "float",
                width, (const char *[]){x, bound});
}

const char *look_up_text(struct writer *writer, enum dtype dtype, int width, const char *table,
                         const char *bytes)
{
    const char *entry = fill(writer, "look_up$((global const uchar *)#0, #1)", "", width,
                             (const char *[]){table, bytes});
    return wrap_text(writer, dtype, width, entry);
}

const char *cast_text(struct writer *writer, enum dtype from, enum dtype to, int width,
                      const char *x)
{
    if (dtype_is_float(from) || to == DTYPE_BOOL)
        return fill(writer, types[to].from_real, register_type(from), width, &x);
    x = fill(writer, "convert_@$(#0)", register_type(to), width, &x);
    return to == DTYPE_F16 ? cast_text(writer, DTYPE_F32, to, width, x)
                           : wrap_text(writer, to, width, x);
}

static bool same_in_memory(enum dtype dtype)
{
    return strcmp(memory_type(dtype), register_type(dtype)) == 0;
}

const char *loaded_text(struct writer *writer, enum dtype dtype, int width, const char *x)
{
    const char *pattern = dtype == DTYPE_F16    ? "float_from_half$(#0)"
                          : dtype == DTYPE_BOOL ? "(convert_int$(#0) != 0) & 1"
                                                : "convert_@$(#0)";
    return same_in_memory(dtype) ? x : fill(writer, pattern, register_type(dtype), width, &x);
}

const char *stored_text(struct writer *writer, enum dtype dtype, int width, const char *x)
{
    const char *pattern = dtype == DTYPE_F16 ? "half_from_float$(#0)" : "convert_@$(#0)";
    return same_in_memory(dtype) ? x : fill(writer, pattern, memory_type(dtype), width, &x);
}

void declare_exp_macro(struct writer *writer)
{
    if (!takes_fast_helpers(writer->target)) {
        sections_define(&writer->sections, "EXP(width, x)", "exp(x)");
        return;
    }
    // A softmax's argument is a difference, and so is rounded already.
    const char *name = writer->target->kind == TARGET_CPU ? "fast_exp" : "inner_exp";
    for (int width = 1; width <= 16; width *= 2)
        declare_helper(writer, name, strlen(name), width);
    sections_define(&writer->sections, arena_printf(writer->arena, "%s1", name), name);
    // Pasted directly: through PASTE, the name would get its suffix first.
    sections_define(&writer->sections, "EXP_NOW(width, x)",
                    arena_printf(writer->arena, "%s##width(x)", name));
    sections_define(&writer->sections, "EXP(width, x)", "EXP_NOW(width, x)");
}

// Where a GPU has no fused instruction, as Adreno, its driver makes `fma` a long routine. `mad` is
// always one instruction, and the fused one where that exists.
void declare_mad_macro(struct writer *writer)
{
    enum target_kind kind = writer->target->kind;
    sections_define(&writer->sections, "MAD",
                    kind == TARGET_CPU || kind == TARGET_NVIDIA ? "fma" : "mad");
}
