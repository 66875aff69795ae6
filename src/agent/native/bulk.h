/* Memory for tables. A large block is mapped on its own: only the pages that are touched cost anything, they
 * go back to the system when it is freed, and the application's allocator never sees it. */
#pragma once

#include <stddef.h>

/* Zeroed; NULL when memory ran out. */
void *bulk_alloc(size_t size);
void bulk_free(void *block);
