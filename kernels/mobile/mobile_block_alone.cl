// Adds the products of K0 channels of one tap. The item loads all the inputs that it needs.

#define EXCHANGE_SPACE private
#define KERNEL_ATTRIBUTES

INLINE void OWN(multiply_block)(PARAMS, vec sums[M0], const pixel *pixels, int column, int tap,
                                int channel, float *unused)
{
    factor left[M0][K0];
    UNROLL for (int m = 0; m < M0; m++)
        read_left(ARGS, left[m], pixels[m], channel);
    UNROLL for (int k = 0; k < K0; k++) {
        factors right = read_right(ARGS, pixels[0].part, column, tap, channel + k);
        UNROLL for (int m = 0; m < M0; m++)
            sums[m] = multiply_add(left[m][k], right, sums[m]);
    }
}

