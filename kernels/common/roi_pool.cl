// Pools the bilinear samples of one bin, for one vector of channels.

// The two pixels that a sample lies between, and the weight of the second. False outside the image.
INLINE bool OWN(locate)(VALUE at, int extent, int *low, int *high, VALUE *weight)
{
    VALUE inside = at > 0 ? min(at, (VALUE)(extent - 1)) : 0;
    *low = min((int)inside, extent - 1);
    *high = min(*low + 1, extent - 1);
    *weight = inside - *low;
    return at >= -1 && at <= extent;
}

INLINE vec OWN(combine)(vec total, vec value)
{
    return IS_MAX ? (value > total || value != value ? value : total) : total + value;
}

INLINE void OWN(compute)(PARAMS, int bin, int step)
{
    int box = bin / (OUT_H * OUT_W), y = bin / OUT_W % OUT_H, x = bin % OUT_W;
    int image = load_image(ARGS, box), channel = step * WIDTH;
    VALUE top = load_rows(ARGS, box, y, 0), left = load_columns(ARGS, box, x, 0);
    VALUE down = load_rows(ARGS, box, y, 1), across = load_columns(ARGS, box, x, 1);
    VALUE rows = load_rows(ARGS, box, y, 2), columns = load_columns(ARGS, box, x, 2);
    vec total = IS_MAX ? -INFINITY : 0.0f;
#pragma unroll 1
    for (int i = 0; i < rows; i++) {
        int y0, y1, x0, x1;
        VALUE wy, wx;
        bool has_row = locate(top + (i + 0.5f) * down, IN_H, &y0, &y1, &wy);
        vec line = IS_MAX ? -INFINITY : 0.0f;
#pragma unroll 1
        for (int j = 0; j < columns; j++) {
            bool has_column = locate(left + (j + 0.5f) * across, IN_W, &x0, &x1, &wx);
            vec sample = 0;
            if (has_row && has_column && image >= 0 && image < IMAGES)
                sample = combine(
                    combine((1 - wy) * (1 - wx) * load_input(ARGS, image, y0, x0, channel),
                            (1 - wy) * wx * load_input(ARGS, image, y0, x1, channel)),
                    combine(wy * (1 - wx) * load_input(ARGS, image, y1, x0, channel),
                            wy * wx * load_input(ARGS, image, y1, x1, channel)));
            line = combine(line, sample);
        }
        total = combine(total, line);
    }
    store(ARGS, box, y, x, channel, total);
}
