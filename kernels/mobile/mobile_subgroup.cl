// K0 items with the same rows, each of which loads one channel of them and takes every K0th column.
// The others read that channel from its registers if they are one subgroup, and otherwise through
// local memory.

#if defined(cl_intel_subgroups) && defined(cl_intel_required_subgroup_size)
#define KERNEL_ATTRIBUTES __attribute__((intel_reqd_sub_group_size(K0)))
#define IS_SUBGROUP true
#elif defined(cl_khr_subgroups)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define KERNEL_ATTRIBUTES
#define IS_SUBGROUP (get_max_sub_group_size() == K0 && get_num_sub_groups() == GROUP_SIZE / K0)
#else
#define KERNEL_ATTRIBUTES
#define IS_SUBGROUP false
#define NATIVE(native, otherwise) (otherwise)
#endif
#ifndef NATIVE
#define NATIVE(native, otherwise) (IS_SUBGROUP ? (native) : (otherwise))
#endif

#define LANE_ID NATIVE((int)get_sub_group_local_id(), ITEM_ID % K0)
// Without the broadcast, Intel's compiler keeps a copy of each cursor for every item.
#define TEAM_IN_GROUP (GROUP_SIZE == K0 ? 0 : NATIVE(sub_group_broadcast((int)get_sub_group_id(), 0), ITEM_ID / K0))
#define LANES K0

// `width` elements for each item, K0 apart, from one address. Intel does that in one message.
#define SPREAD(type, width, p) PASTE(SPREAD_, type)(width, p)
#define block_read1 intel_sub_group_block_read
#define block_read8 intel_sub_group_block_read8
#define block_read_us1 intel_sub_group_block_read_us
#define block_read_us8 intel_sub_group_block_read_us8
#define as_float1 as_float
#define as_int1 as_int
#define as_half1 as_half
#define SPREAD_1(type, p) LOOSE(type)(1, (p) + LANE_ID)
#define SPREAD_8(type, p)                                                                          \
    (VEC(HELD(type), 8))(SPREAD_1(type, p), SPREAD_1(type, p + K0), SPREAD_1(type, p + 2 * K0),    \
                         SPREAD_1(type, p + 3 * K0), SPREAD_1(type, p + 4 * K0),                   \
                         SPREAD_1(type, p + 5 * K0), SPREAD_1(type, p + 6 * K0),                   \
                         SPREAD_1(type, p + 7 * K0))
#if defined(cl_intel_subgroups) && defined(cl_intel_required_subgroup_size)
#define SPREAD_float(width, p) as_float##width(block_read##width((global const uint *)(p)))
#define SPREAD_int(width, p) as_int##width(block_read##width((global const uint *)(p)))
#else
#define SPREAD_float(width, p) SPREAD_##width(float, p)
#define SPREAD_int(width, p) SPREAD_##width(int, p)
#endif
#if defined(cl_intel_subgroups_short) && defined(cl_intel_required_subgroup_size) && HAS_HALVES
#define SPREAD_half(width, p) as_half##width(block_read_us##width((global const ushort *)(p)))
#else
#define SPREAD_half(width, p) SPREAD_##width(half, p)
#endif

#define DECLARE_EXCHANGE local SUM exchange[M0 * GROUP_SIZE]
#define EXCHANGE local SUM *exchange

#define PUBLISH(left, rows)                                                                        \
    if (!IS_SUBGROUP) {                                                                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        UNROLL for (int m = 0; m < (rows); m++)                                                    \
            exchange[m * GROUP_SIZE + ITEM_ID] = left[m][0];                                       \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
    }

#define LEFT_AS(type, m, k)                                                                        \
    NATIVE(sub_group_broadcast((type)left[m][0], k),                                               \
           (type)exchange[(m)*GROUP_SIZE + ITEM_ID / K0 * K0 + (k)])

INLINE bool OWN(any_in_group)(bool condition, EXCHANGE)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    exchange[ITEM_ID] = condition;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int item = 0; item < GROUP_SIZE; item++)
        condition |= exchange[item] != 0;
    return condition;
}

#define ANY_ITEM(condition) NATIVE(sub_group_any(condition), any_in_group(condition, exchange))
