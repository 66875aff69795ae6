/* kiln convert, and the same under jfrconv's name and habits. */
#pragma once

#include "commands/inputs.h"

int convert_main(int argc, char **argv);
int jfrconv_main(int argc, char **argv);

/* Writes the options' `file`. */
bool convert_inputs(const struct options *options, const struct inputs *inputs, struct error *error);
