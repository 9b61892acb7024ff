// Writes the statements of one generated function.
//
// Positions are symbolic. One that holds the emitter's lane stands for a vector of elements, and
// any other for a scalar that all lanes share. Inside a loop over lanes, everything is a scalar.
#pragma once

#include "codegen/emit/scalar_text.h"

// A name or a literal.
struct expression {
    const char *text;
    bool is_vector;
};

// What a scope has computed: a node at a position, or an atom of an index.
struct binding {
    const void *subject;
    struct position position;
    struct expression value;
    int depth;
};

// The vectors that a store reads, where another function loads them into `early` beforehand.
struct early_loads {
    bool is_loader;
    int count, bytes;
    struct text fields;
    size_t end; // of the loader's text, after the last
};

struct emitter {
    struct writer *writer;
    struct index_context *indices;
    struct text text;
    int width;
    const struct index *lane;
    bool in_lane_loop;
    bool only_prefetches; // where it would store or load; a load then gives 0
    int depth, names;
    LIST(struct binding) bindings;
    struct expression hole;    // what a PRIM_HOLE is
    struct early_loads *early; // or NULL
    // About how many instructions have been written. Divisions count only where they depend on a
    // variable that has one of `loop_tags`, since a compiler hoists the others.
    int cost;
    unsigned loop_tags;
};

struct emitter emitter_for(struct writer *writer, int width);
// Adds the statements to the kernel's functions, under this signature.
void emitter_finish(const struct emitter *emitter, const char *signature, ...) PRINTF_LIKE(2);

const char *emit_format(struct emitter *emitter, const char *format, ...) PRINTF_LIKE(2);
void emit_line(struct emitter *emitter, const char *format, ...) PRINTF_LIKE(2);
// A line that opens a scope, and the end of that scope.
void emit_open(struct emitter *emitter, const char *format, ...) PRINTF_LIKE(2);
void emit_close(struct emitter *emitter);
void emit_open_lane_loop(struct emitter *emitter);
void emit_close_lane_loop(struct emitter *emitter);
const char *emit_name(struct emitter *emitter, const char *prefix);

int expression_width(const struct emitter *emitter, bool is_vector);
const char *expression_type(struct emitter *emitter, enum dtype dtype, bool is_vector);
// Declares a variable with this value.
struct expression emit_variable(struct emitter *emitter, enum dtype dtype, bool is_vector,
                                const char *value);
// The expression as a vector where `is_vector`, and else as it is.
const char *expression_as(struct emitter *emitter, struct expression value, enum dtype dtype,
                          bool is_vector);

typedef struct expression emit_function(struct emitter *, const struct node *,
                                        const struct position *);
// A vector whose lanes `emit` gives one at a time.
struct expression emit_lane_by_lane(struct emitter *emitter, emit_function *emit,
                                    const struct node *node, const struct position *position);

const struct binding *find_binding(const struct emitter *emitter, const void *subject,
                                   const struct position *position, int rank);
void add_binding(struct emitter *emitter, const void *subject, const struct position *position,
                 struct expression value);

bool index_is_vector(const struct emitter *emitter, const struct index *index);
// For an index that is no vector. Its divisions become statements.
const char *index_text(struct emitter *emitter, const struct index *index);
// The same times `size`, as a uint, for an index that is no constant.
const char *index_in_bytes(struct emitter *emitter, const struct index *index, int64_t size);
// Declares an int that is known to lie in [0, extent).
const struct index *emit_index(struct emitter *emitter, const char *value, struct size extent,
                               unsigned tags);
// The coordinates of vector number `step` along an axis that is at least a vector long. Where the
// width does not divide it, the last vector overlaps the one before. Where an open axis may be
// shorter, the caller must keep such runs from these statements.
const struct index *emit_lanes(struct emitter *emitter, const char *step, struct size extent,
                               unsigned tags);
// Makes `compute(PARAMS, int row, int STEP)` of statements for vectors along an open extent, and of
// the same for scalars. Where the extent is shorter than a vector, a call takes `steps` of those.
void finish_wide_and_narrow(const struct emitter *wide, const struct emitter *narrow,
                            const char *step, struct size extent, struct size steps);
