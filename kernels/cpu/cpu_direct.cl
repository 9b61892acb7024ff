// A convolution from a patch of the input in private memory, one line for each row of the window
// and channel. It suits few channels, in any layout. A work-group computes MB tiles of M0
// neighbouring pixels of one row, for NB panels. Weights run by window column, then by line.

#define LINES (CHANNELS * KERNEL_H)

// The patch starts LEAD columns before the group's first window would without padding, which puts
// it at a whole vector of the input.
INLINE void OWN(fill_patch)(PARAMS, vec *patch, int image, int group, int top, int left)
{
    NO_UNROLL for (uint line = 0; line < LINES; line++) {
        int channel = group * CHANNELS + line % CHANNELS;
        int y = top + (int)(line / CHANNELS) * DILATION_H;
        NO_UNROLL for (int i = 0; i < LINE_PITCH; i++) {
            int x = left + i * WIDTH;
            bool inside = (uint)y < IN_H && (uint)x < IN_W;
            vec value = inside ? load_input(ARGS, image, y, x, channel) : (vec)PADDING;
            // A load gives zeros past the end of a row.
            if (HAS_WORDS && IS_PADDED && x > IN_W - WIDTH)
                NO_UNROLL for (int lane = max(IN_W - x, 0); lane < WIDTH; lane++)
                    ((SUM *)&value)[lane] = PADDING;
            patch[line * LINE_PITCH + i] = widened(value);
        }
    }
}

INLINE void OWN(convolve)(vec sums[M0][N0], const SUM *window, const PANEL *panel)
{
    lookahead none = {0};
    clear_tile(sums);
    NO_UNROLL for (int kx = 0; kx < KERNEL_W; kx++) {
        row_pointer rows[M0];
        UNROLL for (int m = 0; m < M0; m++)
            rows[m] = window + kx * DILATION_W + m * STRIDE_W;
        multiply(sums, rows, LINE_PITCH * WIDTH, panel + kx * LINES * PANEL_WIDTH, LINES, &none);
    }
}

KERNEL
{
    BIND_TENSORS;
    uint id = GROUP_ID;
    int first_panel = id % COLUMN_BLOCKS * NB;
    id /= COLUMN_BLOCKS;
    int first_x = id % ROW_BLOCKS * (MB * M0);
    id /= ROW_BLOCKS;
    int y = id % OUT_H, image = id / OUT_H % IMAGES, group = id / OUT_H / IMAGES;

    vec patch[LINES * LINE_PITCH];
    int skew = ROW_BLOCKS == 1 ? 0 : first_x * STRIDE_W % WIDTH;
    fill_patch(ARGS, patch, image, group, y * STRIDE_H - PAD_H, first_x * STRIDE_W - skew - LEAD);
    const SUM *windows = (const SUM *)patch + skew + LEAD - PAD_W;

    NO_UNROLL for (int x = first_x; x < min(first_x + MB * M0, OUT_W); x += M0) {
        NO_UNROLL for (int p = first_panel; p < min(first_panel + NB, PANELS); p++) {
            vec sums[M0][N0], results[M0 * N0];
            UNROLL for (int m = M0; m < 2 * M0; m++)
                EACH_LINE_OF_PANEL(n)
                    prefetch_store(ARGS, image, y, x + m, group, p * PANEL_WIDTH + n);
            convolve(sums, windows + (x - first_x) * STRIDE_W,
                     panel_at(ARGS, group * PANELS + p, 0));
            spill_tile(sums, results, N0);
#pragma unroll STORE_UNROLL
            for (int m = 0; m < M0; m++) {
                if (OUT_W % M0 != 0 && x + m >= OUT_W)
                    break;
                UNROLL for (int n = 0; n < N0; n += STORE_WIDTH / WIDTH) {
                    int column = p * PANEL_WIDTH + n * WIDTH;
                    if (OUTPUTS % PANEL_WIDTH == 0 || column < OUTPUTS)
                        store(ARGS, image, y, x + m, group, column, STORED(results + m * N0 + n));
                }
            }
        }
    }
}
