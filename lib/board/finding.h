// Something that is amiss, and what to do about it.
#pragma once

#include "base/arena.h"

// Flat, so that it can pass between processes. Any text may be empty.
struct finding {
    char cause[24]; // one word, for programs; docs/command.md lists them
    char subject[128], text[768], remedy[512];
    bool is_harmless;
};

// The cause that the service gives until its first survey has ended.
#define CAUSE_PENDING "pending"

typedef LIST(struct finding) finding_list;

// `remedy` may be NULL.
struct finding finding_of(const char *cause, const char *subject, const char *text,
                          const char *remedy);
