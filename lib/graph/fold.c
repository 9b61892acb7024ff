// Orders the host's work on a constant node, and frees each value after its last reader.
#include "graph/fold.h"

#include "base/host_memory.h"
#include "base/source.h"
#include "base/table.h"
#include "base/util.h"
#include "graph/host/blocks.h"
#include "graph/host/primitives.h"
#include "graph/query.h"

#include <inttypes.h>

enum { SMALL_ELEMENTS = 64 };

static struct array (*const evaluators[PRIM_RESIDENT + 1])(const struct node *,
                                                           const struct array *) = {
    [PRIM_LITERAL] = host_literal,     [PRIM_IOTA] = host_iota,
    [PRIM_POINTWISE] = host_pointwise, [PRIM_RESHAPE] = host_reshape,
    [PRIM_STRIDED] = host_strided,     [PRIM_PAD] = host_pad,
    [PRIM_CONCAT] = host_concat,       [PRIM_GATHER] = host_gather,
    [PRIM_REDUCE] = host_reduce,       [PRIM_POOL] = host_pool,
    [PRIM_CONV] = host_conv,           [PRIM_MATMUL] = host_matmul,
    [PRIM_CUMSUM] = host_cumsum,       [PRIM_TOPK] = host_topk,
    [PRIM_SCATTER] = host_scatter,     [PRIM_COMPACT] = host_compact,
    [PRIM_SUPPRESS] = host_suppress,   [PRIM_ROI_POOL] = host_roi_pool,
    [PRIM_PACK] = host_fields,         [PRIM_UNPACK] = host_fields,
};

// A task's value, while memory is counted.
struct footprint {
    struct task *holder; // whose memory it lies in: itself, unless it is a view
    int64_t elements;    // distinct ones, which for a broadcast are few
    int64_t bytes;       // that it holds
    int references;      // readers yet to run, of it and of its views
    enum dtype dtype;
    bool is_dense;
};

struct task {
    struct node *node;
    struct task **inputs;
    int input_count; // none for a node that already has its data
    int next_input;
    int readers; // that have yet to run
    struct array value;
    struct footprint footprint;
};

typedef LIST(struct task *) task_list;

struct folder {
    struct error *error;
    struct graph *keeper; // may be NULL; keeps small values
    struct arena scratch;
    struct table tasks; // by node
    task_list stack, order;
    const struct task *last;
    bool has_failed;
    // A product, such as Winograd's transform, that is made straight in the result's place.
    const struct node *in_place;
    void *out;
};

static struct task *task_for(struct folder *folder, struct node *node)
{
    uintptr_t key = (uintptr_t)node;
    struct task *task = table_get(&folder->tasks, &key, sizeof key);
    if (!task) {
        task = arena_new(&folder->scratch, struct task, 1);
        task->node = node;
        task->input_count = node->data ? 0 : node->input_count;
        task->inputs = arena_new(&folder->scratch, struct task *, (size_t)task->input_count);
        table_put(&folder->tasks, &key, sizeof key, task);
        list_push(&folder->scratch, &folder->stack, task);
    }
    task->readers++;
    return task;
}

static bool order_tasks(struct folder *folder)
{
    while (folder->stack.count) {
        struct task *task = folder->stack.items[folder->stack.count - 1];
        struct node *node = task->node;
        if (!node->data && node->primitive != PRIM_WEIGHT &&
            (!evaluators[node->primitive] || extents_are_open(&node->shape)))
            return fail(folder->error, ERROR_INTERNAL,
                        "cannot fold a value that depends on a node of kind %s",
                        primitive_name(node->primitive));
        if (task->next_input < task->input_count) {
            task->inputs[task->next_input] = task_for(folder, node->inputs[task->next_input]);
            task->next_input++;
        } else {
            list_push(&folder->scratch, &folder->order, task);
            folder->stack.count--;
        }
    }
    return true;
}

static int64_t bytes_of(int64_t elements, enum dtype dtype)
{
    return elements * (int64_t)dtype_size(dtype);
}

static struct footprint footprint_of(struct task *task)
{
    const struct node *node = task->node;
    struct footprint own = {task, typical_count(node), .dtype = node->dtype, .is_dense = true};
    if (node->data)
        return own;
    const struct footprint *first = task->input_count ? &task->inputs[0]->footprint : &own;
    bool is_strided = node->primitive == PRIM_STRIDED;
    if (is_strided || (node->primitive == PRIM_RESHAPE && first->is_dense))
        return (struct footprint){first->holder, min64(own.elements, first->elements),
                                  .dtype = first->dtype, .is_dense = !is_strided};
    if (node->primitive == PRIM_POINTWISE && node->op == SCALAR_CAST) {
        own.elements = first->elements;
        own.is_dense = first->is_dense;
    } else {
        own.dtype = node->primitive == PRIM_WEIGHT ? node->dtype : working_dtype(node->dtype);
        own.is_dense = node->primitive != PRIM_MATMUL;
    }
    own.bytes = bytes_of(own.elements, own.dtype);
    return own;
}

// A conversion first makes its source dense.
static int64_t bytes_to_convert(const struct footprint *from, int64_t elements, enum dtype to)
{
    return from->dtype == to || from->is_dense ? 0 : bytes_of(elements, from->dtype);
}

// What a task holds only while it runs: inputs in another dtype, wide totals, and a line's ranks.
static int64_t working_bytes(const struct task *task)
{
    const struct node *node = task->node;
    if (task->input_count == 0 || task->footprint.holder != task)
        return 0;
    const struct footprint *first = &task->inputs[0]->footprint;
    if (node->primitive == PRIM_POINTWISE && node->op == SCALAR_CAST)
        return bytes_to_convert(first, first->elements, node->dtype);
    if (node->primitive == PRIM_REDUCE)
        return bytes_of(typical_count(node), DTYPE_F64);
    if (node->primitive == PRIM_TOPK)
        return 2 * bytes_of(node->inputs[0]->shape.dims[1].literal, DTYPE_I32);
    if (node->primitive == PRIM_SUPPRESS)
        return 2 * bytes_of(node->inputs[0]->shape.dims[2].literal, DTYPE_I32);
    int64_t bytes = 0;
    for (int i = 0; i < task->input_count; i++) {
        const struct footprint *input = &task->inputs[i]->footprint;
        enum dtype working = working_dtype(input->dtype);
        if (working != input->dtype)
            bytes += bytes_of(input->elements, working) +
                     bytes_to_convert(input, input->elements, working);
    }
    return bytes;
}

static const struct node *product_in_place(const struct node *node, enum dtype dtype)
{
    while (!node->data && node->primitive == PRIM_RESHAPE)
        node = node->inputs[0];
    return !node->data && node->primitive == PRIM_MATMUL && host_matmul_is_dense(node, dtype)
               ? node
               : NULL;
}

// Follows run_task's allocations, up to the writing of the last value as `dtype`.
static int64_t peak_bytes(const struct folder *folder, enum dtype dtype, int64_t limit)
{
    int64_t live = 0, peak = 0;
    list_each (item, &folder->order) {
        struct task *task = *item;
        task->footprint = footprint_of(task);
        task->footprint.holder->footprint.references += task->readers;
        live += task->footprint.bytes;
        peak = max64(peak, live + working_bytes(task));
        if (peak > limit)
            return peak;
        for (int i = 0; i < task->input_count; i++) {
            struct footprint *held = &task->inputs[i]->footprint.holder->footprint;
            live -= --held->references == 0 ? held->bytes : 0;
        }
    }
    const struct task *last = folder->last;
    return max64(peak, live + bytes_to_convert(&last->footprint, typical_count(last->node), dtype));
}

static bool is_all_small(const struct folder *folder)
{
    list_each (task, &folder->order)
        if (typical_count((*task)->node) > SMALL_ELEMENTS)
            return false;
    return true;
}

static bool check_memory(const struct folder *folder, const struct node *node, enum dtype dtype,
                         int64_t held_bytes)
{
    // Lowering folds thousands of scalars, and asking for the limit is a system call.
    if (is_all_small(folder))
        return true;
    int64_t limit = process_memory();
    if (limit == INT64_MAX)
        return true;
    int64_t needed = held_bytes + peak_bytes(folder, dtype, limit);
    return needed <= limit ||
           fail(folder->error, ERROR_LIMIT_EXCEEDED,
                "the graph needs at least %" PRId64 " bytes to compute a constant of shape %s, and "
                "the limit [compile] memory_bytes is %" PRId64,
                needed, extents_text(&node->shape).string, limit);
}

static void write_dense(const struct array *value, enum dtype dtype, void *out)
{
    struct array dense = array_borrow(dtype, value->shape, out);
    array_copy(&dense, value);
}

static void keep(struct graph *graph, struct node *node, const struct array *value)
{
    void *data = arena_alloc(graph->arena, (size_t)typical_count(node), dtype_size(node->dtype));
    write_dense(value, node->dtype, data);
    node->data = data;
}

// Lowering asks for many values along one chain of shape arithmetic. Without these kept, each
// request would walk the whole chain again.
static bool is_worth_keeping(const struct task *task)
{
    return task->input_count && typical_count(task->node) <= SMALL_ELEMENTS &&
           task->value.dtype == task->node->dtype;
}

static void run_task(struct folder *folder, struct task *task)
{
    struct node *node = task->node;
    if (node->data) {
        task->value = array_borrow(node->dtype, node_shape(node), node->data);
        return;
    }
    if (node->primitive == PRIM_WEIGHT) {
        task->value = array_new(node->dtype, node_shape(node));
        folder->has_failed |=
            !source_read(node->stored.source, node->stored.offset, task->value.data,
                         (size_t)bytes_of(typical_count(node), node->dtype), folder->error);
        return;
    }
    struct array *inputs = arena_new(&folder->scratch, struct array, (size_t)task->input_count);
    for (int i = 0; i < task->input_count; i++)
        inputs[i] = task->inputs[i]->value;
    task->value = node == folder->in_place ? host_matmul_in_place(node, inputs, folder->out)
                                           : evaluators[node->primitive](node, inputs);
    for (int i = 0; i < task->input_count; i++)
        if (--task->inputs[i]->readers == 0)
            array_release(&task->inputs[i]->value);
    if (folder->keeper && is_worth_keeping(task))
        keep(folder->keeper, node, &task->value);
}

// Free the folder's scratch either way.
static bool prepare(struct folder *folder, struct node *node, struct error *error)
{
    *folder = (struct folder){.error = error, .tasks.arena = &folder->scratch};
    folder->last = task_for(folder, node);
    return order_tasks(folder);
}

static struct array evaluate(struct folder *folder)
{
    list_each (task, &folder->order)
        run_task(folder, *task);
    return folder->last->value;
}

static bool has_aligned_data(const struct node *node)
{
    return node->data && (uintptr_t)node->data % dtype_size(node->dtype) == 0;
}

const void *fold_value(struct graph *graph, struct node *node)
{
    if (!node)
        return NULL;
    if (has_aligned_data(node))
        return node->data;
    struct folder folder;
    int64_t held_bytes =
        (int64_t)graph->arena->total_bytes + bytes_of(typical_count(node), node->dtype);
    bool ok = prepare(&folder, node, graph->error) &&
              check_memory(&folder, node, node->dtype, held_bytes);
    if (ok) {
        folder.keeper = graph;
        struct array value = evaluate(&folder);
        if (!has_aligned_data(node))
            keep(graph, node, &value);
        array_release(&value);
        blocks_trim();
    }
    arena_free(&folder.scratch);
    return ok && !folder.has_failed ? node->data : NULL;
}

node_list fold_steps(struct arena *arena, struct node *node)
{
    struct folder folder;
    node_list steps = {0};
    prepare(&folder, node, &(struct error){0});
    list_each (task, &folder.order)
        list_push(arena, &steps, (*task)->node);
    arena_free(&folder.scratch);
    return steps;
}

int64_t fold_peak_bytes(struct node *node, enum dtype dtype)
{
    struct folder folder;
    int64_t peak =
        prepare(&folder, node, &(struct error){0}) ? peak_bytes(&folder, dtype, INT64_MAX / 2) : 0;
    arena_free(&folder.scratch);
    return peak;
}

bool fold_fits(struct node *node, enum dtype dtype, int64_t held_bytes, struct error *error)
{
    struct folder folder;
    bool ok = prepare(&folder, node, error) && check_memory(&folder, node, dtype, held_bytes);
    arena_free(&folder.scratch);
    return ok;
}

bool fold_into(struct node *node, enum dtype dtype, void *out, struct error *error)
{
    struct folder folder;
    bool ok = prepare(&folder, node, error);
    if (ok) {
        folder.in_place = product_in_place(node, dtype);
        folder.out = out;
        struct array value = evaluate(&folder);
        if (!folder.in_place)
            write_dense(&value, dtype, out);
        array_release(&value);
    }
    arena_free(&folder.scratch);
    return ok && !folder.has_failed;
}
