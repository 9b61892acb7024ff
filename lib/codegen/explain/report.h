// What every format of explanation says of a launch.
#pragma once

#include "base/text.h"
#include "codegen/planning.h"

struct report {
    int number; // from 1
    const struct plan_launch *launch;
    const struct plan_program *program;
    const struct kernel *kernel;
    const argument_list *arguments;
    const struct plan_problem *problem; // NULL without a root
    origin_list operators;
    int apart_from; // the launch that kernel->why_new speaks of, or 0
};

struct report report_of(const struct plan *plan, int launch);

// A client's text with its control characters replaced.
const char *printable(const struct plan *plan, const char *text);
// The port's name, or for a temporary "t" and its number.
const char *tensor_name(const struct plan *plan, const struct tensor *tensor);
// With its axes in the order in which they lie in memory.
const char *stored_shape(const struct plan *plan, const struct tensor *tensor);
// Of all blocks.
tensor_list temporaries_of(const struct plan *plan);
const char *variable_name(const struct plan *plan, int variable);

// A read, a branch or a loop, in words.
struct flow_line {
    int launches; // that are listed before it
    const char *text;
};

typedef LIST(struct flow_line) flow_lines;

flow_lines describe_flow(const struct plan *plan);
// As "1.5 MB" or "300 MFLOP".
const char *amount(const struct plan *plan, int64_t count, const char *unit);
// As "Conv, Add x2, Relu", over lines of about `columns` that `line_break` divides.
const char *operator_summary(const struct plan *plan, const struct report *report, size_t columns,
                             const char *line_break);
int64_t plan_flops(const struct plan *plan);

void explain_as_text(struct text *text, const struct plan *plan);
void explain_as_json(struct text *text, const struct plan *plan);
void explain_as_dot(struct text *text, const struct plan *plan);
