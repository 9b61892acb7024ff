// The tensors that a kernel takes, and their names in its source.
#pragma once

#include "codegen/emit/context.h"

struct pointer {
    const char *name;
    struct size skip; // the element of the tensor that it points to
};

// The tensor's name in the source. It points to `argument.skip`, unless the kernel has it already.
struct pointer argument_pointer(struct writer *writer, struct argument argument);
// An expression for the address of the tensor's first element.
const char *argument_start(struct writer *writer, struct argument argument);

// The ways in which the one list of tensors and sizes is spelled.
enum spelling { AS_PARAMETER, AS_NAME, AS_KERNEL_PARAMETER, AS_BINDING, AS_ADDRESS };

const char *spell_arguments(const struct writer *writer, enum spelling spelling);
