/* What every subcommand with options does first and last. */
#pragma once

#include "options/control.h"
#include "options/options.h"

/* Parses the options, and gives --help or else the exit code of `run`, which sets the error where that is 1.
 */
int command_main(int argc, char **argv, enum option_place place, const char *usage,
                 int (*run)(struct options *options, struct error *error));
/* Before any file is opened: a closed stream's number must not go to the output. Writing to it still fails.
 */
void command_guard_streams(void);
/* For a command that is about to read a large profile. */
void command_prepare_heap(void);
