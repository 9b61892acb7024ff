#include "codegen/families/common/channel_grid.h"

#include "base/chains.h"

extern const char skeleton_channel_grid[];

enum { CPU_SPAN = 64 };
// Vectors that a work-group loads, about a millisecond's: an urgent run must wait for its end.
enum { CPU_MOST_GROUP_TAPS = 1 << 17 };

static struct size item_count(const struct node *root, const int *values)
{
    const struct size *dims = root->shape.dims;
    struct size tiles =
        size_mul(size_mul(dims[0], dims[1]), size_ceil_div(dims[2], values[GRID_M0]));
    return size_mul(tiles, size_ceil_div(dims[3], (int64_t)values[GRID_N0] * values[GRID_SPAN]));
}

static int usual_group_size(const struct target *target)
{
    return (int)min64(target->kind == TARGET_MALI ? 64 : 128, target->max_group_size);
}

// Intel counts its execution units, which hold 7 threads each. The others count whole cores.
int64_t channel_grid_busy_items(const struct target *target)
{
    int64_t per_unit = target->kind == TARGET_INTEL ? 32 : target->kind == TARGET_MALI ? 256 : 512;
    return target->compute_units * per_unit;
}

// A chain's worker takes its groups one after another, and waits for memory in each. So a stage has
// as few pixels to an item as leave it one turn.
static struct schedule in_one_turn(const struct problem *problem, struct schedule schedule)
{
    const struct target *target = problem->target;
    int *values = schedule.values, most_pixels = values[GRID_M0];
    values[GRID_M0] = 1;
    if (size_typical(item_count(problem->root, values)) >
        (int64_t)target->compute_units * values[GRID_ITEMS])
        values[GRID_ITEMS] = (int)min64(LARGEST_WORKER, target->max_group_size);
    while (values[GRID_M0] < most_pixels && size_typical(item_count(problem->root, values)) >
                                                (int64_t)target->compute_units * values[GRID_ITEMS])
        values[GRID_M0]++;
    return schedule;
}

struct schedule channel_grid_pick(const struct family *family, const struct problem *problem,
                                  int m0)
{
    const struct target *target = problem->target;
    struct size row = problem->root->shape.dims[2];
    int64_t channels = problem->root->shape.dims[3].literal;
    if (target->kind == TARGET_CPU) {
        int width = vector_width_for(channels, cpu_width(target));
        int64_t windows = max64(CPU_MOST_GROUP_TAPS / window_tile_taps(problem->root), 1);
        int pixels = window_tile_pixels(row, (int)min64(m0, windows));
        int span = even_block(ceil_div(channels, width), min64(CPU_SPAN, windows / pixels));
        return (struct schedule){family, {pixels, width, span, 1}};
    }
    struct schedule schedule = {
        family, {row_block(row, m0), vector_width_for(channels, 4), 1, usual_group_size(target)}};
    if (target->chains)
        return in_one_turn(problem, schedule);
    int *values = schedule.values;
    while (values[GRID_M0] > 1 &&
           size_typical(item_count(problem->root, values)) < channel_grid_busy_items(target))
        values[GRID_M0] /= 2;
    return schedule;
}

static void list_rows(const struct schedule *known, const struct problem *problem, int items,
                      struct arena *arena, schedule_list *schedules)
{
    struct schedule schedule = *known;
    schedule.values[GRID_ITEMS] = items;
    schedules_add(arena, schedules, known, schedule);
    for (int m0 = 8; m0 >= (problem->target->kind == TARGET_CPU ? 4 : 1); m0 /= 2) {
        schedule.values[GRID_M0] = row_block(problem->root->shape.dims[2], m0);
        schedules_add(arena, schedules, known, schedule);
    }
}

void channel_grid_list(const struct schedule *known, const struct problem *problem,
                       struct arena *arena, schedule_list *schedules)
{
    list_rows(known, problem, known->values[GRID_ITEMS], arena, schedules);
    if (problem->target->kind == TARGET_CPU)
        return;
    for (int items = 32; items <= min64(256, problem->target->max_group_size); items *= 2)
        list_rows(known, problem, items, arena, schedules);
    if (!target_can_chain(problem->target))
        return;
    // What is the default in one graph is tuned by itself, and may be found by another.
    for (int chains = 0; chains < 2; chains++) {
        struct target target = *problem->target;
        struct problem other = *problem;
        struct schedule usual;
        target.chains = chains;
        other.target = &target;
        if (known->family->pick(&other, &usual, &(bool){0}))
            schedules_add(arena, schedules, known, usual);
    }
}

void channel_grid_write(struct writer *writer, const struct node *node)
{
    const struct node *root = node->stage->problem->root;
    const int *values = node->stage->schedule->values;
    window_tile_define(writer, root);
    struct size items = item_count(root, values);
    writer_define(writer, "ITEMS", items);
    const struct size *dims = root->shape.dims;
    struct size lines = size_mul(dims[0], dims[1]),
                row_tiles = size_ceil_div(dims[2], values[GRID_M0]);
    writer_define_divisor_up_to(
        writer, "SPANS", size_ceil_div(dims[3], (int64_t)values[GRID_N0] * values[GRID_SPAN]),
        items);
    writer_define_divisor_up_to(writer, "ROW_TILES", row_tiles, size_mul(lines, row_tiles));
    writer_define_divisor_up_to(writer, "LINES", dims[1], lines);
    writer_load(writer, "load_input", 0,
                (struct access){node->inputs[0]->shape, 3, values[GRID_N0]});
    writer_store(writer, "store", (struct access){root->shape, 3, values[GRID_N0]});
    writer_define_text(writer, "vec",
                       dtype_is_float(root->dtype) ? "VEC(float, N0)" : "VEC(int, N0)");
    writer_define_text(writer, "READ_INPUT(n, y, x, c)", "load_input(ARGS, n, y, x, c)");
    writer_define_text(writer, "WRITE_OUTPUT(n, y, x, c, value)", "store(ARGS, n, y, x, c, value)");
    window_tile_write(writer, node->stage->problem->target, root, values[GRID_M0]);
    writer_skeleton(writer, skeleton_channel_grid);
    writer_grid(writer, size_ceil_div(items, values[GRID_ITEMS]), values[GRID_ITEMS]);
}
