/* The kernel's function names, from a list in the format of /proc/kallsyms. */
#pragma once

#include "base/buffer.h"

struct kallsyms;

/* Both read the list at `path`, or else, where that is not -1, the one that is open as `fd`. */

/* Reads only the first lines. */
bool kallsyms_visible(const char *path, int fd);
/* NULL if the list cannot be read whole. */
struct kallsyms *kallsyms_read(const char *path, int fd);
void kallsyms_destroy(struct kallsyms *kallsyms);
bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t pc, struct buffer *name);
