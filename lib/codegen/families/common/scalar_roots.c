#include "codegen/families/common/scalar_roots.h"

#include "codegen/emit/scalar_text.h"

void define_value_types(struct writer *writer, enum dtype dtype)
{
    const char *type = register_type(dtype), *wrapping = dtype_size(dtype) == 8 ? "ulong" : "uint";
    writer_define_text(writer, "VALUE", type);
    writer_define_text(writer, "SUM", dtype_is_float(dtype) ? type : wrapping);
}

void define_combine(struct writer *writer, enum scalar_op op, enum dtype dtype)
{
    const char *operands[] = {"a", "b"};
    writer_define_text(
        writer, "COMBINE(a, b)",
        arena_printf(writer->arena, "(%s)", operation_text(writer, op, dtype, 1, operands)));
}

struct node *launch_numbers(struct graph *graph, const struct size *numbers, int count)
{
    int32_t *literals = arena_new(graph->arena, int32_t, (size_t)count);
    struct node **parts = arena_new(graph->arena, struct node *, (size_t)count);
    bool is_open = false;
    for (int i = 0; i < count; i++) {
        literals[i] = (int32_t)numbers[i].literal;
        parts[i] = ir_reshape(graph, ir_size(graph, DTYPE_I32, numbers[i]), EXTENTS(1));
        is_open |= numbers[i].open != NULL;
    }
    return is_open ? ir_concat(graph, parts, count, 0)
                   : ir_weight(graph, DTYPE_I32, EXTENTS(count), literals);
}
