/* Memory for tables. A large block is mapped on its own: only the pages that are touched cost anything, they
 * go back to the system when it is freed, and the application's allocator never sees it. Once glibc has freed
 * one large block of ours, it would keep the whole process's large blocks in its arenas. */
#pragma once

#include <stddef.h>

/* Zeroed; NULL when memory ran out. */
void *bulk_alloc(size_t size);
/* As realloc. */
void *bulk_resize(void *block, size_t size);
void bulk_free(void *block);
/* For a process of our own, before it has threads: from now on, all blocks come from malloc. */
void bulk_use_heap(void);
