/* A native program sets up its signals after kiln has. These hooks keep kiln's handlers in front, show the
 * program only its own, and keep it from blocking or taking the signals that sampling needs. */
#pragma once

#include "agent/native/hooks.h"

extern const struct hook_set disposition_hooks;

/* Lets the calling thread be sampled, whatever mask it inherited. */
void dispositions_unblock(void);
