/* Zeroed memory that costs only the pages that are touched, and goes back to the system whole. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NULL on failure. */
void *pages_map(size_t size);
enum {
    LARGE_PAGE = 2 << 20
};
/* The same, aligned for large pages. `size` is a multiple of LARGE_PAGE. */
void *pages_map_aligned(size_t size);
/* Makes one large page of those resident now, as one page if the system allows it. */
void pages_prepare(void *page);
/* Makes them zeroes again, which cost nothing. */
void pages_clear(void *pages, size_t size);
/* Signal-safe. Whether a store to this aligned word of any memory would succeed; it keeps its value. */
bool pages_writable(uintptr_t address);
/* Takes NULL too. */
void pages_unmap(void *pages, size_t size);
/* A file that lives in memory and has no name; -1 on failure. */
int pages_file(void);
