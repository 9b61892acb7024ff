// What `opfuse cache` prints.
#pragma once

#include "cache/manage.h"

#include <stdio.h>

void print_summary(const char *lead, const struct cache_summary *summary);
void print_plans(const struct cache_listing *listing);
void print_trials(const struct cache_listing *listing);
void print_listing_json(const struct cache_listing *listing, bool with_trials);

// With a ? for each byte that a terminal would act on. Returns the count of characters.
int write_text(FILE *stream, const char *text);
