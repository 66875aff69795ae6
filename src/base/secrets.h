/* Hides what looks like a secret, by its name or by its place in a URL. docs/jvm-facts.md has the rules. */
#pragma once

#include "base/buffer.h"

#define SECRETS_MASK "***"

/* As db.password, AWS_SECRET_ACCESS_KEY or apiKey. */
bool secrets_is_name(const char *name, size_t size);

/* Each appends its text with the secrets replaced. */

/* Words that spaces part, as a command line in one string. */
void secrets_mask_text(struct buffer *out, const char *text, size_t size);
/* The value of a property or a variable. */
void secrets_mask_value(struct buffer *out, const char *name, const char *value, size_t size);
/* Arguments that each end in a NUL, so that a secret may hold spaces. Spaces part them in `out`. */
void secrets_mask_arguments(struct buffer *out, const char *arguments, size_t size);
