/* Comparisons, written out: one for diff, a row of them for trend. */
#pragma once

#include "analysis/compare.h"
#include "formats/reports/reports.h"

/* `names` has the two inputs'. */
void report_comparison(struct buffer *out, const struct comparison *comparison, const char *const *names,
                       enum report_style style);

/* `steps` has a comparison of each of `count` runs with the next, and then one of the first with the last. */
void report_trend(struct buffer *out, const struct comparison *steps, const char *const *names, size_t count,
                  enum report_style style);
