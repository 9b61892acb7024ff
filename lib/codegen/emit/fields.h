// Codes that lie several to a word.
#pragma once

#include "codegen/emit/emitter.h"

emit_function emit_pack, emit_unpack;
