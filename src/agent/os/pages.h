/* Zeroed memory that costs only the pages that are touched, and goes back to the system whole. */
#pragma once

#include <stddef.h>

/* NULL on failure. */
void *pages_map(size_t size);
/* Takes NULL too. */
void pages_unmap(void *pages, size_t size);
/* A file that lives in memory and has no name; -1 on failure. */
int pages_file(void);
