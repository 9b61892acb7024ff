// One step of LANES units of a recurrent layer.

typedef VEC(float, LANES) OWN(units);

INLINE units OWN(logistic)(units x)
{
    return SIGMOID_OF_X;
}

INLINE units OWN(squash)(units x)
{
    return TANH_OF_X;
}

// `sums` has each gate's product of the last h with the weights. Only an LSTM has a c.
INLINE void OWN(advance)(PARAMS, int side, int step, int row, int unit, const units *sums, units *h,
                         units *c)
{
    units given[GATES];
    UNROLL for (int gate = 0; gate < GATES; gate++)
        given[gate] = load_given(ARGS, side, step, row, gate, unit);
#if IS_LSTM
    *c = logistic(sums[2] + given[2]) * *c +
         logistic(sums[0] + given[0]) * squash(sums[3] + given[3]);
    *h = logistic(sums[1] + given[1]) * squash(*c);
    store(ARGS, side, step, row, 1, unit, *c);
#elif IS_GRU
    units own[GATES];
    UNROLL for (int gate = 0; gate < GATES; gate++)
        own[gate] = sums[gate] + load_bias(ARGS, side, 0, gate, unit);
    units update = logistic(own[0] + given[0]), reset = logistic(own[1] + given[1]);
    *h = (1.0f - update) * squash(reset * own[2] + given[2]) + update * *h;
#else
    *h = squash(sums[0] + given[0]);
#endif
    store(ARGS, side, step, row, 0, unit, *h);
}
