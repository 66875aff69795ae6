/* kiln [ACTION] [OPTIONS] TARGET */
#pragma once

#include "options/options.h"

/* Prints any error, and gives the exit code. */
int actions_run(const struct options *options, const char *target);
