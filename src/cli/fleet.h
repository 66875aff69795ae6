/* kiln-fleet, the program that has the libraries for stores and servers. */
#pragma once

#include "base/error.h"

/* Becomes it: the one beside this program, or else the one on PATH. argv[0] is its subcommand. Returns only
 * to fail. */
bool fleet_exec(char *const *argv, struct error *error);
/* For the table of subcommands. */
int fleet_main(int argc, char **argv);
