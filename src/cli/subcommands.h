/* The words that may follow `kiln`. A row here is also in --help, the man page and completion. */
#pragma once

#include "options/manual/manual.h"

/* The last has no name. */
extern const struct subcommand subcommands[];
