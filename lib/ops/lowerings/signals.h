// The lowerings of table/signals.c, by the file that has them.
#pragma once

#include "ops/lowerings.h"

// spectra.c
lowering_function lower_dft, lower_stft;
// signal_tables.c
lowering_function lower_hann_window, lower_hamming_window, lower_blackman_window,
    lower_mel_weight_matrix;

// An input that holds one integer of at least `least`, which may stay open.
bool read_length(struct call *call, const char *name, int64_t least, struct size *length);
