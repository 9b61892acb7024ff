// Recurrent layers.
#include "ops/lowerings.h"
#include "ops/table/table.h"

#define RECURRENT_INPUTS "x w r b? sequence_lens?:int initial_h?"

// clang-format off
const struct onnx_operator recurrent_operators[] = {
    {"LSTM", 7, FLOATS, RECURRENT_INPUTS " initial_c? p?", RECURRENCE " input_forget:int=0",
     .lower = lower_lstm, .more_outputs = 2},
    {"GRU", 7, FLOATS, RECURRENT_INPUTS, RECURRENCE " linear_before_reset:int=0", .lower = lower_gru,
     .more_outputs = 1},
    {"RNN", 7, FLOATS, RECURRENT_INPUTS, RECURRENCE, .lower = lower_rnn, .more_outputs = 1},
    {0},
};
// clang-format on
