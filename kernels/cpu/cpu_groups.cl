// A convolution whose groups have MEMBERS channels on each side. A work-group takes a patch of BAND
// rows by M0 columns, for SPAN vectors of outputs. For each vector it first copies the input into
// private memory: where it lies, a vector's pixels fall in few sets of the cache.

#define PATCH_ROWS ((BAND - 1) * STRIDE_H + (KERNEL_H - 1) * DILATION_H + 1)
#define PATCH_COLUMNS ((M0 - 1) * STRIDE_W + (KERNEL_W - 1) * DILATION_W + 1)
#define TERMS (MEMBERS * KERNEL_H * KERNEL_W)

// Where several groups share a vector, a pixel has a vector for each member, in which each lane has
// that member of its own group. Otherwise it has the one group's channels.
#define IS_SPREAD (MEMBERS < WIDTH)
#define PIXEL_PITCH (IS_SPREAD ? MEMBERS : 1)
#define ROW_PITCH (PATCH_COLUMNS * PIXEL_PITCH)

typedef VEC(float, WIDTH) OWN(vec);

INLINE void OWN(fill_pixel)(PARAMS, vec *pixel, int image, int y, int x, int channel)
{
    vec value = (uint)x < IN_W ? load_input(ARGS, image, y, x, channel) : (vec)0.0f;
    UNROLL for (uint member = 0; member < PIXEL_PITCH; member++)
        pixel[member] =
            IS_SPREAD ? shuffle(value, LANE_NUMBERS / MEMBERS * MEMBERS + member) : value;
}

// KX0 columns of the window, whose weights stay in registers. There is one unless the stride is 1.
INLINE void OWN(add_columns)(vec sums[M0], const vec *pixels, const vec *weights, long member)
{
    vec right[KX0];
    UNROLL for (int i = 0; i < KX0; i++)
        right[i] = weights[i];
    UNROLL for (int j = 0; j < M0 + KX0 - 1; j++) {
        const vec *pixel = pixels + j * STRIDE_W * PIXEL_PITCH;
        const float *channels = (const float *)pixel;
        vec left = IS_SPREAD ? pixel[member] : (vec)channels[member];
        UNROLL for (int i = 0; i < KX0; i++)
            if (j >= i && j - i < M0)
                sums[j - i] = fma(left, right[i], sums[j - i]);
    }
}

INLINE void OWN(compute_tile)(PARAMS, const vec *patch, const vec *weights, int image, int y, int x,
                              int channel)
{
    vec sums[M0];
    UNROLL for (int m = 0; m < M0; m++)
        sums[m] = 0.0f;
    NO_UNROLL for (long ky = 0; ky < KERNEL_H; ky++) {
        if ((uint)(y * STRIDE_H - PAD_H + (int)ky * DILATION_H) >= IN_H)
            continue;
        const vec *row = patch + ky * DILATION_H * ROW_PITCH;
        NO_UNROLL for (long member = 0; member < MEMBERS; member++)
            NO_UNROLL for (long kx = 0; kx < KERNEL_W; kx += KX0)
                add_columns(sums, row + kx * DILATION_W * PIXEL_PITCH,
                            weights + (member * KERNEL_H + ky) * KERNEL_W + kx, member);
    }
    UNROLL for (int m = 0; m < M0; m++)
        if (m <= (OUT_W - 1) % M0 || x + m < OUT_W)
            store(ARGS, image, y, x + m, channel, sums[m]);
}

// Each tile of a span's first vector fetches its share of the next span's operands.
INLINE void OWN(fetch_share)(PARAMS, int image, int top, int left, int channel, int tile)
{
    const int rows = (PATCH_ROWS + BAND - 1) / BAND, terms = (TERMS + BAND - 1) / BAND;
    NO_UNROLL for (int i = tile * rows; i < min((tile + 1) * rows, PATCH_ROWS); i++)
        NO_UNROLL for (int j = 0; j < PATCH_COLUMNS; j++)
            prefetch_input(ARGS, image, top + i, left + j, channel);
    NO_UNROLL for (int i = tile * terms; i < min((tile + 1) * terms, TERMS); i++)
        prefetch_weights(ARGS, i, channel);
}

KERNEL
{
    BIND_TENSORS;
    uint id = GROUP_ID, band = DIV(id / SPANS, STRIPS);
    int first = id % SPANS * (SPAN * WIDTH), image = DIV(band, BANDS);
    int x = MOD(id / SPANS, STRIPS) * M0, y = MOD(band, BANDS) * BAND, rows = min(BAND, OUT_H - y);
    int top = y * STRIDE_H - PAD_H, left = x * STRIDE_W - PAD_W;
    int end = min(top + PATCH_ROWS - (BAND - rows) * STRIDE_H, IN_H);
    vec weights[TERMS], patch[PATCH_ROWS * ROW_PITCH];
    NO_UNROLL for (int c = first; c < min(first + SPAN * WIDTH, OUTPUTS); c += WIDTH) {
        NO_UNROLL for (int i = 0; i < TERMS; i++)
            weights[i] = READ_WEIGHTS(i, c);
        NO_UNROLL for (int row = max(top, 0); row < end; row++)
            NO_UNROLL for (int j = 0; j < PATCH_COLUMNS; j++)
                fill_pixel(ARGS, patch + (long)(row - top) * ROW_PITCH + j * PIXEL_PITCH, image,
                           row, left + j, c);
        NO_UNROLL for (int i = 0; i < rows; i++) {
            if (c == first && c + SPAN * WIDTH < OUTPUTS)
                fetch_share(ARGS, image, top, left, c + SPAN * WIDTH, i);
            compute_tile(ARGS, patch + i * (STRIDE_H * ROW_PITCH), weights, image, y + i, x, c);
        }
    }
}
