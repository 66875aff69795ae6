/* The files that hold a library's symbols. Each is checked to belong to that very library. */
#pragma once

#include "agent/native/elf_file.h"

#include <limits.h>

/* Opens the file that the library was loaded from, and gives a path that leads to it. */
bool library_file_open(const struct image *image, struct elf_file *file, char path[PATH_MAX]);
/* Opens its separate debug file, by build id under `folder`, or by the debug link in `own`, the library's
 * file, which may be NULL. */
bool debug_file_open(const struct image *image, const struct elf_file *own, const char *folder,
                     struct elf_file *file, char path[PATH_MAX]);
