// What a run does between its blocks of launches.
//
// A *variable* is a tensor that outlives a block. The first are the inputs and then the outputs. A
// *register* holds a size that the run has learned. `value` is a size of the instruction's own.
#pragma once

#include "base/dtype.h"

#include <stdbool.h>

// In an example, in place of an input's name: the registers of a run that no plan suited, as a list
// of each one's key and then its value.
#define MEASURED_KEY ""

enum opcode {
    OP_SIZES,   // only checks conditions and sets registers, as every instruction does first
    OP_OUTPUTS, // the outputs' shapes are now known
    OP_PLACE,   // gives `variable` room for `value` bytes
    OP_LAUNCH,  // `count` launches from `first` on, with an arena of `value` bytes
    OP_READ,    // `count` elements of `variable`, into the registers from `first` on
    OP_DRAW,    // the handle's next number, into register `first`
    OP_SKIP,    // goes on at instruction `first`, unless `value` is positive
    OP_REPEAT,  // goes back to instruction `first`
    OP_SWAP,    // `variable` and variable `first` change places
    OP_FAIL,    // with `first` as the error's code
};

struct instruction {
    enum opcode op;
    int variable, first, count;
    enum dtype dtype; // of a read
    bool keeps;       // a place: what the variable holds must stay
    bool is_seeded;   // a draw
    bool is_limited;  // a repeat counts towards the limit on trips
};
