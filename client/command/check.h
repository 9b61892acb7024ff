// Runs a job's graph, cut at some tensors, and compares them with a plain run's or with files.
#pragma once

#include "client/command/topology.h"

struct check {
    struct job *job;
    struct arena *arena;
    double tolerance; // negative until the first load settles it
    struct topology nodes;
};

// One tensor under comparison.
struct finding {
    const char *name;
    const char *file; // of its right value; NULL for the plain run's
    double error;
};

typedef LIST(struct finding) findings;

// Sets each finding's error, and the tolerance if that is not settled yet.
bool check_tensors(struct check *check, findings *all, struct error *error);
