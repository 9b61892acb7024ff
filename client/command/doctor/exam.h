// What the doctor finds. Each part fills in a section of the report, and adds to the findings.
#pragma once

#include "base/target.h"
#include "board/finding.h"
#include "client/command/arguments.h"
#include "client/library/link.h"

#include <jansson.h>

struct exam {
    const struct arguments *arguments;
    struct arena *arena;
    double seconds;         // that a step may take if it compiles
    double brief_seconds;   // and if it does not
    struct address address; // of the private daemon
    bool has_device, has_gpu;
    struct target device; // the one under test
    json_t *report;
    finding_list findings;
};

// With the user's home folder as ~, and nothing that a terminal would act on.
json_t *public_text(struct exam *exam, const char *text);
// The same for each word between spaces, as a list.
json_t *public_words(struct exam *exam, const char *text);
// Takes the first line of the text.
void exam_find(struct exam *exam, const char *cause, const char *subject, const char *text,
               const char *remedy);
// The findings that are not harmless.
int exam_problems(const struct exam *exam);
