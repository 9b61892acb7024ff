// Applies a later chunk. Where it starts is data, so that one program serves them all.
INLINE void OWN(compute)(PARAMS, int band, int column)
{
    apply_updates(ARGS, band, column, load_start(ARGS, 0));
}
