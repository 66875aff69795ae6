/* Tells INPUT... from [OUTPUT], so that no input is ever overwritten. */
#pragma once

#include "options/options.h"

/* Sets the options' `file` if the last operand is the output, and gives the number of inputs before it. */
bool convert_split_operands(struct options *options, size_t *input_count, struct error *error);
/* Fails if the options' `file` is one of `inputs`, or a profile of another format than is to be written. */
bool convert_check_output(const struct options *options, const char *const *inputs, size_t count,
                          struct error *error);
