/* --explain: the user's own model command. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Runs `command` by the shell, with the prompt as its input, and appends its answer, marked as the model's.
 */
bool explain(struct buffer *out, const char *command, const struct buffer *prompt, bool markdown,
             struct error *error);
