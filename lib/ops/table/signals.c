// Spectra and their windows.
#include "ops/lowerings.h"
#include "ops/table/table.h"

#define TAPER "output_datatype:dtype=1 periodic:int=1"

// clang-format off
const struct onnx_operator signals_operators[] = {
    {"DFT", 17, FLOATS, "x dft_length?!:int axis?!:int@20", "axis:int=1@-19 inverse:int=0 onesided:int=0",
     .lower = lower_dft, .widens = true},
    {"STFT", 17, FLOATS, "x frame_step!:int window? frame_length?!:int", "onesided:int=1",
     .lower = lower_stft, .widens = true},
    {"HannWindow", 17, INDICES, "size!", TAPER, .lower = lower_hann_window},
    {"HammingWindow", 17, INDICES, "size!", TAPER " alpha:float=0.54@29 beta:float=0.46@29",
     .lower = lower_hamming_window},
    {"BlackmanWindow", 17, INDICES, "size!", TAPER, .lower = lower_blackman_window},
    {"MelWeightMatrix", 17, INDICES,
     "num_mel_bins! dft_length! sample_rate lower_edge_hertz:float upper_edge_hertz:float",
     "output_datatype:dtype=1", .lower = lower_mel_weight_matrix},
    {0},
};
// clang-format on
