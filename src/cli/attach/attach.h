/* Gets the agent into a running JVM and connected to this command. */
#pragma once

#include "cli/attach/process.h"
#include "options/control.h"

/* `library` is --libpath made absolute, or NULL. With EXIT_OK, the agent at the other end of `*control` waits
 * for its request. */
enum exit_code attach_agent(struct process *process, const char *library, int *control, struct error *error);
