// Adds the products of K0 channels of one tap. A work-group is K0 items with the same rows, each of
// which loads one channel. The others read it from that item's registers if the group is one
// subgroup, and otherwise through local memory.

#define EXCHANGE_SPACE local

#if defined(cl_intel_subgroups) && defined(cl_intel_required_subgroup_size)
#define KERNEL_ATTRIBUTES __attribute__((intel_reqd_sub_group_size(K0)))
#define IS_ONE_SUBGROUP true
#elif defined(cl_khr_subgroups)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define KERNEL_ATTRIBUTES
#define IS_ONE_SUBGROUP (get_num_sub_groups() == 1)
#else
#define KERNEL_ATTRIBUTES
#define IS_ONE_SUBGROUP false
#define SUBGROUP_LANE 0
#define BROADCAST(value, lane) (value)
#endif
#ifndef BROADCAST
#define SUBGROUP_LANE ((int)get_sub_group_local_id())
#define BROADCAST(value, lane) sub_group_broadcast(value, lane)
#endif

INLINE void OWN(multiply_block)(PARAMS, vec sums[M0], const pixel *pixels, int column, int tap,
                                int channel, local float *exchange)
{
    int lane = IS_ONE_SUBGROUP ? SUBGROUP_LANE : ITEM_ID;
    factor mine[M0];
    UNROLL for (int m = 0; m < M0; m++) {
        mine[m] = 0;
        if (CHANNELS == PADDED_CHANNELS || channel + lane < CHANNELS)
            read_left(ARGS, &mine[m], pixels[m], channel + lane);
    }
    if (!IS_ONE_SUBGROUP) {
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int m = 0; m < M0; m++)
            exchange[m * K0 + lane] = mine[m];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    UNROLL for (int k = 0; k < K0; k++) {
        factors right = read_right(ARGS, pixels[0].part, column, tap, channel + k);
        UNROLL for (int m = 0; m < M0; m++) {
            float left = IS_ONE_SUBGROUP ? BROADCAST((float)mine[m], k) : exchange[m * K0 + k];
            sums[m] = multiply_add(left, right, sums[m]);
        }
    }
}

