// Control flow.
#include "ops/lowerings.h"
#include "ops/table/table.h"

// clang-format off
const struct onnx_operator control_operators[] = {
    {"If", 1, ANY, "condition:bool", "then_branch:graph else_branch:graph", .lower = lower_if,
     .more_outputs = ANY_NUMBER},
    {"Loop", 1, ANY, "trips?:int condition?:bool carried?*:any", "body:graph", .lower = lower_loop,
     .more_outputs = ANY_NUMBER},
    {"Scan", 8, ANY, "sequence_lens?:int@-8 x*:any",
     "body:graph num_scan_inputs:int directions?:ints@-8 scan_input_axes?:ints@9 "
     "scan_input_directions?:ints@9 scan_output_axes?:ints@9 scan_output_directions?:ints@9",
     .lower = lower_scan, .more_outputs = ANY_NUMBER},
    {0},
};
// clang-format on
