// The primitives of graph/codes.h that are more than a pattern of text.
#pragma once

#include "codegen/emit/emitter.h"

struct expression emit_quantize(struct emitter *emitter, enum dtype dtype,
                                const struct expression *operands, bool is_vector);
// Whether it is a float SCALAR_DEQUANTIZE of unsigned codes that are cut out of words.
bool dequantizes_fields(const struct node *node);
struct expression emit_dequantize_fields(struct emitter *emitter, const struct node *node,
                                         const char *const *operands, bool is_vector);
struct expression emit_look_up(struct emitter *emitter, const struct node *node,
                               struct expression bytes);
struct expression emit_pack(struct emitter *emitter, const struct node *node,
                            const struct position *position);
struct expression emit_unpack(struct emitter *emitter, const struct node *node,
                              const struct position *position);
