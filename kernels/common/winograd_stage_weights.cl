// The transformed weights for a vector of outputs, which may span the product's panels.
INLINE vec OWN(read_weights)(PARAMS, int position, int input, int first)
{
    float lanes[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
        uint output = min(first + i, OUTPUTS - 1);
        lanes[i] = load_weight(ARGS, position, output / PANEL_WIDTH, input, output % PANEL_WIDTH);
    }
    return VLOAD(LANES, lanes);
}

#define READ_WEIGHTS(position, input, output) read_weights(ARGS, position, input, output)

