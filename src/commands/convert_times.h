/* The forms of --from and --to. */
#pragma once

#include "base/error.h"
#include "profile/selection.h"

/* Whether `text` is a time of day without a date, which needs to know when the recording was made. */
bool moment_needs_date(const char *text);
/* `text` may be NULL. A time of day is taken on the day that brings it nearest to `near_ns`. */
bool moment_parse(struct moment *moment, const char *flag, const char *text, uint64_t near_ns,
                  struct error *error);
