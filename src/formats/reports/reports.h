/* An analysis, written out. */
#pragma once

#include "analysis/analysis.h"

enum {
    PROMPT_MOST_BYTES = 4000
};

enum report_style {
    REPORT_TEXT,
    REPORT_MARKDOWN,
    REPORT_JSON,
    REPORT_PROMPT,
};

/* By `name`, as given to -o, else by the extension of `path`, else text. Either may be NULL. */
bool report_choose(enum report_style *style, const char *name, const char *path, struct error *error);
void report_analysis(struct buffer *out, const struct analysis *analysis, enum report_style style);
/* A line for each of the first three findings, for the end of a profiling run. */
void report_top_findings(struct buffer *out, const struct analysis *analysis);

void report_as_json(struct buffer *out, const struct analysis *analysis);
/* The value of the field "recording". */
void report_recording_as_json(struct buffer *out, const struct analysis *analysis);
void report_as_prompt(struct buffer *out, const struct analysis *analysis);
