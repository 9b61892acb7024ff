#include "codegen/emit/row.h"

#include "base/chains.h"
#include "base/util.h"
#include "codegen/emit/dialect.h"
#include "codegen/emit/row_passes.h"
#include "codegen/writer.h"

extern const char skeleton_row[];

// In vectors. One warp needs no barrier, and keeps this many in its registers.
enum { LONGEST_FOR_A_WARP = 8 * WARP_SIZE };

// The items whose vectors fill a cache line.
enum { LINE_ITEMS = 4 };

static bool rereads_rows(const struct kernel *kernel)
{
    bool has_reduced = false;
    list_each (member, &kernel->members) {
        if (has_reduced && !member->is_row)
            return true;
        has_reduced |= member->node->primitive == PRIM_REDUCE;
    }
    return false;
}

static struct row_schedule rows_of(const struct kernel *kernel)
{
    struct row_schedule schedule = {.rows = SIZE(1),
                                    .length = SIZE(1),
                                    .shares = 1,
                                    .share_stride = 1,
                                    .rereads = rereads_rows(kernel)};
    for (int i = 0; i < kernel->space.rank; i++) {
        int axis = kernel->order.axes[i];
        bool is_reduced = kernel->reduced >> axis & 1;
        struct size *count = is_reduced ? &schedule.length : &schedule.rows;
        *count = size_mul(*count, kernel->space.dims[axis]);
        if (!size_is(kernel->space.dims[axis], 1))
            schedule.lanes_are_rows = !is_reduced;
    }
    return schedule;
}

static int power_of_two_from(int64_t least, int most)
{
    int power = 1;
    while (power < least && 2 * power <= most)
        power *= 2;
    return power;
}

// A pool over a whole image stays in its network's chain.
static int largest_group(const struct target *target, const struct row_schedule *schedule)
{
    int most = target->kind == TARGET_NVIDIA ? 512 : 128;
    if (target->chains && schedule->lanes_are_rows)
        most = LARGEST_WORKER;
    return power_of_two_from(most, target->max_group_size);
}

// Items divide a slot until the device is full, and so that neighbouring items read neighbouring
// memory. Where local memory is slow, that is only as far as a cache line, or until the registers
// hold a row that is read again: the caches could not hold one for each item.
static void share_slots(const struct target *target, struct row_schedule *schedule)
{
    int64_t all_slots = size_typical(schedule->slots), vectors = size_typical(schedule->vectors);
    int64_t wanted = (int64_t)target->compute_units * (target->kind == TARGET_NVIDIA ? 1024 : 256);
    int most = largest_group(target, schedule);
    int64_t shares = wanted / all_slots;
    if (schedule->lanes_are_rows)
        most = (int)max64(most / min64(all_slots, 2), 1);
    else if (!has_narrow_integers(target))
        shares = max64(shares, WARP_SIZE);
    else
        shares = max64(shares, schedule->rereads
                                   ? ceil_div(vectors, most_unrolled_steps(target, schedule->width))
                                   : LINE_ITEMS);
    schedule->shuffles = target->ptx_version > 0 && !schedule->lanes_are_rows;
    if (schedule->shuffles && vectors <= LONGEST_FOR_A_WARP)
        most = WARP_SIZE;
    schedule->shares = power_of_two_from(min64(shares, vectors / 3), most);
    int64_t per_unit = all_slots * schedule->shares / max64(2 * target->compute_units, 1);
    int64_t usual = min64(max64(per_unit, WARP_SIZE), 128) / schedule->shares;
    // A chain's worker would take its groups one after another.
    if (target->chains)
        usual = max64(usual, min64(ceil_div(all_slots, target->compute_units),
                                   LARGEST_WORKER / schedule->shares));
    int slots = power_of_two_from(min64(all_slots, max64(usual, 1 + schedule->lanes_are_rows)),
                                  largest_group(target, schedule) / schedule->shares);
    schedule->share_stride = schedule->lanes_are_rows ? slots : 1;
    schedule->group_size = slots * schedule->shares;
}

static struct size vector_axis(const struct row_schedule *schedule)
{
    return schedule->lanes_are_rows ? schedule->rows : schedule->length;
}

static bool set_width(const struct target *target, struct row_schedule *schedule, int width)
{
    struct size extent = vector_axis(schedule);
    if (width > size_most(extent) ||
        (target->kind != TARGET_CPU && !size_divides(width, extent, NULL)))
        return false;
    schedule->width = width;
    schedule->slots = size_ceil_div(schedule->rows, schedule->lanes_are_rows ? width : 1);
    schedule->vectors = size_ceil_div(schedule->length, schedule->lanes_are_rows ? 1 : width);
    if (target->kind != TARGET_CPU)
        share_slots(target, schedule);
    return true;
}

// A CPU starts from 16 lanes: a whole cache line, and more than one chain of additions.
static struct emitter cheapest_width(struct writer *writer, struct row_schedule *best)
{
    struct row_schedule schedule = *best;
    struct emitter chosen = {0};
    double least = 0;
    for (int width = writer->target->kind == TARGET_CPU ? 16 : 4; width >= 1; width /= 2) {
        if (!set_width(writer->target, &schedule, width))
            continue;
        struct emitter emitter = emit_slot(writer, &schedule);
        double cost =
            (double)emitter.cost * (double)size_typical(size_mul(schedule.slots, schedule.vectors));
        if (least > 0 && cost >= least)
            break;
        least = cost;
        chosen = emitter;
        *best = schedule;
    }
    return chosen;
}

static int widest_reduction(const struct kernel *kernel)
{
    list_each (member, &kernel->members)
        if (member->node->primitive == PRIM_REDUCE && register_size(member->node->dtype) == 8)
            return 8;
    return 4;
}

static void finish_slot(struct writer *writer, const struct emitter *emitter,
                        struct row_schedule schedule)
{
    struct size extent = vector_axis(&schedule);
    if (size_at_most(schedule.width, extent) || size_divides(schedule.width, extent, NULL)) {
        emitter_finish(emitter, "void OWN(compute)(PARAMS, int row, int slot)");
        return;
    }
    set_width(writer->target, &schedule, 1);
    struct emitter narrow = emit_slot(writer, &schedule);
    finish_wide_and_narrow(emitter, &narrow, "slot", extent,
                           schedule.lanes_are_rows ? extent : SIZE(1));
}

void write_row(struct writer *writer)
{
    struct row_schedule schedule = rows_of(writer->kernel);
    struct emitter emitter = cheapest_width(writer, &schedule);
    writer->kind = "row";
    if (schedule.shares == 1) {
        finish_slot(writer, &emitter, schedule);
        write_map_grid(writer, 1, schedule.slots, emitter.cost * size_typical(schedule.vectors));
        return;
    }
    emitter_finish(&emitter, "void OWN(reduce_slot)(PARAMS, int slot, int share, bool is_live,\n"
                             "                             local long4 *exchange, int item)");
    int64_t bytes = (int64_t)widest_reduction(writer->kernel) * schedule.group_size *
                    (schedule.lanes_are_rows ? schedule.width : 1);
    writer_define(writer, "EXCHANGE_SIZE", ceil_div(bytes, 32));
    writer_define(writer, "SLOTS", schedule.slots);
    writer_define(writer, "SHARES", schedule.shares);
    writer_define(writer, "SHARE_STRIDE", schedule.share_stride);
    writer_skeleton(writer, skeleton_row);
    writer_grid(writer, size_ceil_div(schedule.slots, schedule.group_size / schedule.shares),
                schedule.group_size);
}
