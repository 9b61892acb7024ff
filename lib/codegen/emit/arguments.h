// The tensors that a kernel takes, and their names in its source.
#pragma once

#include "codegen/emit/context.h"

// The tensor's name in the source. `offset` may be NULL; otherwise it is an offset in the tensor,
// and becomes one from that name.
const char *source_argument(struct writer *writer, struct argument argument,
                            const struct index **offset);

// The ways in which the one list of arguments is spelled.
enum spelling { AS_PARAMETER, AS_NAME, AS_KERNEL_PARAMETER, AS_BINDING, AS_ADDRESS };

const char *spell_arguments(const struct writer *writer, enum spelling spelling);
