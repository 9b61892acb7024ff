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

struct node *launch_numbers(struct graph *graph, const int32_t *numbers, int count)
{
    return ir_weight(graph, DTYPE_I32, SHAPE(count),
                     arena_copy(graph->arena, numbers, (size_t)count * sizeof *numbers));
}
