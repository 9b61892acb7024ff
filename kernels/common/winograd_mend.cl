// A tile's results all take a share of each of its products. A NaN or an infinity in the patch
// would so reach results that do not read it, and a huge value would swamp them with its rounding.
// Those are computed again, by the definition of a convolution.

// `energy` is the sum of the squares of a tile's products, and `own` the same for one result. It is
// trusted while the products are finite, and at most 4096 times as large as it or as 1.
#define IS_DOUBTFUL(energy, own) !((energy) < 0x1p24f * ((own) + 1.0f))

// OpenCL's `any` misreads a comparison of scalars, and PoCL's is slow to compile.
INLINE bool OWN(any_lane)(VEC(int, LANES) test)
{
    int16 lanes = 0;
    *(VEC(int, LANES) *)&lanes = test;
    int8 eight = lanes.lo | lanes.hi;
    int4 four = eight.lo | eight.hi;
    int2 two = four.lo | four.hi;
    return (two.x | two.y) != 0;
}

// Undoes the weights' transform, so that no second copy of them is held. Along an axis the outer
// taps are the outer positions, and the middle one follows from the difference of positions 1 and
// 2. What is left of a zero is rounding, and must not multiply an infinity.
INLINE vec OWN(weights_of_tap)(PARAMS, int ky, int kx, int input, int output)
{
    const float middle = TILE == 2 ? 1.0f : -0.75f * M_SQRT2_F;
    int row = ky == 2 ? PATCH - 1 : ky, column = kx == 2 ? PATCH - 1 : kx;
    vec sum = 0.0f, size = 0.0f;
    NO_UNROLL for (int i = 0; i <= (ky == 1); i++) {
        NO_UNROLL for (int j = 0; j <= (kx == 1); j++) {
            vec term = READ_WEIGHTS((row + i) * PATCH + column + j, input, output);
            sum += i == j ? term : -term;
            size += fabs(term);
        }
    }
    sum = fabs(sum) < 0x1p-22f * size ? (vec)0.0f : sum;
    return sum * ((ky == 1 ? middle : 1.0f) * (kx == 1 ? middle : 1.0f));
}

// Stops early where the result is NaN whatever follows, and where its own terms turn out to be as
// large as the tile's: it is small only because they cancel, and what was stored is as good.
INLINE void OWN(mend_result)(PARAMS, int image, int y, int x, int output, vec energy)
{
    // A result is most often doubtful because it reads only zeros. They add nothing while the
    // weights are finite, as they are where the products are.
    bool skips_zeros = !any_lane(!(energy < INFINITY));
    vec sum = 0.0f, own = 0.0f;
    NO_UNROLL for (int tap = 0; tap < 9 && any_lane(sum == sum); tap++) {
        int ky = tap / 3, kx = tap % 3;
        int row = y + ky * DILATION_H - PAD_H, column = x + kx * DILATION_W - PAD_W;
        if ((uint)row >= IN_H || (uint)column >= IN_W)
            continue;
        NO_UNROLL for (int input = 0; input < CHANNELS; input++) {
            float value = load_element(ARGS, image, row, column, input);
            if (value == 0.0f && skips_zeros)
                continue;
            vec term = weights_of_tap(ARGS, ky, kx, input, output) * value;
            sum += term;
            own = MAD(term, term, own);
            if (!any_lane(IS_DOUBTFUL(energy, own)))
                return;
            if (!any_lane(sum == sum))
                break;
        }
    }
    store(ARGS, image, y, x, output, sum);
}

RARE void OWN(mend_tile)(PARAMS, vec rows[TILE][6], tile_origin origin, int output, vec energy)
{
    uint doubtful = 0;
#pragma unroll RESULT_UNROLL
    for (int i = 0; i < TILE * TILE; i++) {
        vec result = rows[i / TILE][i % TILE];
        doubtful |= (uint)any_lane(IS_DOUBTFUL(energy, result * result)) << i;
    }
    NO_UNROLL for (int i = 0; doubtful >> i != 0; i++) {
        int y = origin.y + i / TILE * DILATION_H, x = origin.x + i % TILE * DILATION_W;
        if ((doubtful >> i & 1) && y < OUT_H && x < OUT_W)
            mend_result(ARGS, origin.image, y, x, output, energy);
    }
}

