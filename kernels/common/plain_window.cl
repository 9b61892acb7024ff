// Where a tap of an output pixel's window lies in the input.
#define TAP_Y(pixel, tap) \
    ((long)(pixel / OUT_W % OUT_H) * STRIDE_H + (long)(tap / SIZE_W) * DILATION_H - PAD_H)
#define TAP_X(pixel, tap) \
    ((long)(pixel % OUT_W) * STRIDE_W + (long)(tap % SIZE_W) * DILATION_W - PAD_W)
