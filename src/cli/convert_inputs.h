/* Reads the converter's inputs with what the options select, and shows progress on a terminal. */
#pragma once

#include "options/options.h"
#include "profile/profile.h"

/* Merges them into `profile`, which has been initialised. */
bool convert_read(struct profile *profile, const char *const *paths, size_t count,
                  const struct options *options, struct error *error);
/* Writes them to `output` as one JFR file. */
bool convert_splice(int output, const char *const *paths, size_t count, const struct options *options,
                    struct buffer *caveats, struct error *error);
