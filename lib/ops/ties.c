#include "ops/ties.h"

#include "base/util.h"
#include "graph/build.h"

#include <string.h>

// A smaller copy is not worth a graph's hash that depends on its values.
enum { LEAST_BYTES = 1 << 20, BLOCK_SIDE = 1024, SAMPLES = 8 };

struct comparison {
    const struct node *table, *copy;
    bool is_transposed;
    size_t size; // of an element
    struct error *error;
};

static bool read_row(const struct comparison *pair, const struct node *matrix, int64_t row,
                     int64_t column, int64_t count, char *out)
{
    int64_t offset = (row * matrix->shape.dims[1].literal + column) * (int64_t)pair->size;
    size_t size = (size_t)count * pair->size;
    if (matrix->data)
        return memcpy(out, (const char *)matrix->data + offset, size);
    return source_read(matrix->stored.source, matrix->stored.offset + offset, out, size,
                       pair->error);
}

// Of the table's rows and columns from `start`, at most `side` of each.
static bool blocks_are_equal(const struct comparison *pair, const int64_t start[2], int64_t side,
                             char *block)
{
    const struct shape shape = example_shape(&pair->table->shape);
    const int64_t *dims = shape.dims;
    const int64_t extent[] = {min64(side, dims[0] - start[0]), min64(side, dims[1] - start[1])};
    int64_t size = (int64_t)pair->size;
    int across = pair->is_transposed, along = !across; // the table's axes that the copy has
    for (int64_t i = 0; i < extent[0]; i++)
        if (!read_row(pair, pair->table, start[0] + i, start[1], extent[1],
                      block + i * side * size))
            return false;
    const int64_t step[] = {side * size, size};
    char line[BLOCK_SIDE * sizeof(double)];
    for (int64_t i = 0; i < extent[across]; i++) {
        if (!read_row(pair, pair->copy, start[across] + i, start[along], extent[along], line))
            return false;
        for (int64_t j = 0; j < extent[along]; j++)
            if (memcmp(line + j * size, block + i * step[across] + j * step[along], pair->size) !=
                0)
                return false;
    }
    return true;
}

// A few elements first, which tell almost any two apart.
static bool are_equal(const struct comparison *pair)
{
    const struct shape shapes[] = {example_shape(&pair->table->shape),
                                   example_shape(&pair->copy->shape)};
    const int64_t *dims = shapes[0].dims, *other = shapes[1].dims;
    if (other[pair->is_transposed] != dims[0] || other[!pair->is_transposed] != dims[1])
        return false;
    double element;
    for (int64_t i = 1; i <= SAMPLES; i++)
        if (!blocks_are_equal(pair, (int64_t[]){(dims[0] - 1) * i / SAMPLES, (dims[1] - 1) / i}, 1,
                              (char *)&element))
            return false;
    struct arena scratch = {0};
    char *block = arena_alloc(&scratch, (size_t)BLOCK_SIDE * BLOCK_SIDE, pair->size);
    bool is_equal = true;
    for (int64_t row = 0; is_equal && row < dims[0]; row += BLOCK_SIDE)
        for (int64_t column = 0; is_equal && column < dims[1]; column += BLOCK_SIDE)
            is_equal = blocks_are_equal(pair, (int64_t[]){row, column}, BLOCK_SIDE, block);
    arena_free(&scratch);
    return is_equal;
}

static struct tensor_facts *facts_of(const struct node *weight)
{
    return weight->stored.source ? weight->stored.source->facts : NULL;
}

// All of an open model's plans go by the first comparison, since the later ones can make none.
static bool are_tied(const struct comparison *pair)
{
    struct tensor_facts *facts = facts_of(pair->copy);
    if (!facts || !facts_of(pair->table))
        return !facts && !facts_of(pair->table) && are_equal(pair);
    if (!facts->table && !facts->is_absent && are_equal(pair)) {
        facts->table = pair->table->stored.source;
        facts->is_transposed = pair->is_transposed;
    }
    return facts->table == pair->table->stored.source &&
           facts->is_transposed == pair->is_transposed;
}

// The operation's input, or the codes that it is dequantised from, if that is a large matrix among
// the document's constants.
static struct value *matrix_at(const struct operation *operation, const char *op, int input)
{
    struct value *value = input < operation->inputs.count && strcmp(operation->origin.op, op) == 0
                              ? operation->inputs.items[input]
                              : NULL;
    if (value && value->producer && strcmp(op, "DequantizeLinear") != 0)
        return matrix_at(value->producer, "DequantizeLinear", 0);
    const struct node *node = value && value->constant ? value->node : NULL;
    return node && node->primitive == PRIM_WEIGHT && node->shape.rank == 2 &&
                   typical_count(node) * (int64_t)dtype_size(node->dtype) >= LEAST_BYTES
               ? value
               : NULL;
}

static struct value *right_factor(const struct operation *operation)
{
    static const struct {
        const char *op;
        int input;
    } products[] = {
        {"MatMul", 1},
        {"Gemm", 1},
        {"MatMulInteger", 1},
        {"QLinearMatMul", 3},
        {"com.microsoft.DynamicQuantizeMatMul", 1},
        {"com.microsoft.MatMulIntegerToFloat", 1},
        {"com.microsoft.QGemm", 3},
    };
    struct value *factor = NULL;
    for (size_t i = 0; !factor && i < COUNT_OF(products); i++)
        factor = matrix_at(operation, products[i].op, products[i].input);
    return factor;
}

static void tie_to(struct graph *graph, struct node *table, struct value *factor)
{
    struct comparison pair = {table, factor->node, false, dtype_size(table->dtype), graph->error};
    if (factor->node == table || table->primitive != PRIM_WEIGHT ||
        factor->node->dtype != table->dtype)
        return;
    if (are_tied(&pair)) {
        factor->node = factor->weight = table;
        return;
    }
    pair.is_transposed = true;
    if (are_tied(&pair))
        factor->node = factor->weight = ir_transpose(graph, table, (int[]){1, 0});
}

bool tie_copies_of_tables(struct graph *graph, const struct document *document)
{
    value_list tables = {0};
    list_each (operation, &document->operations) {
        struct value *table = matrix_at(*operation, "Gather", 0);
        list_each (known, &tables)
            table = *known == table ? NULL : table;
        if (table)
            list_push(graph->arena, &tables, table);
    }
    list_each (table, &tables)
        list_each (operation, &document->operations) {
            struct value *factor = right_factor(*operation);
            if (factor)
                tie_to(graph, (*table)->node, factor);
        }
    return graph->error->code == ERROR_NONE;
}
