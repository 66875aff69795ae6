/* What analyze, diff and trend share: their inputs and their output. */
#pragma once

#include "base/output_file.h"
#include "commands/inputs.h"
#include "formats/reports/reports.h"
#include "options/options.h"

/* A profile and what it says. */
struct study {
    struct profile profile;
    struct analysis analysis;
};

/* Merges the inputs. The study stays where it is. Call study_free whatever the result. */
bool study_read(struct study *study, const struct inputs *inputs, size_t first, size_t count,
                const struct options *options, struct error *error);
void study_free(struct study *study);

struct report_output {
    struct output_file file;
    bool is_page; /* else `style` holds */
    enum report_style style;
};

/* Before any input is read. Refuses to replace an input, or any other profile. With the options' `diff`, the
 * output is a format of the converter's. */
bool report_output_open(struct report_output *output, const struct options *options, struct error *error);
/* Writes the report, and after it the answer of --explain's command to `prompt`. Frees both. */
bool report_output_write(struct report_output *output, const struct options *options, struct buffer *report,
                         struct buffer *prompt, struct error *error);

/* Writes the page. `baseline` may be NULL. */
bool report_output_draw(struct report_output *output, const struct options *options,
                        const struct profile *baseline, const struct profile *profile, struct error *error);

/* Each gives the exit code, and sets the error where that is 1. */
int analyze_inputs(const struct options *options, const struct inputs *inputs, struct error *error);
int diff_inputs(const struct options *options, const struct inputs *inputs, struct error *error);

int analyze_main(int argc, char **argv);
int diff_main(int argc, char **argv);
int trend_main(int argc, char **argv);
