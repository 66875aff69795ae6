#include "agent/native/bulk.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    MAPPED_FROM = 16 << 10
};

union header {
    size_t size;
    max_align_t alignment;
};

static void *map_pages(size_t size)
{
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, size, MADV_NOHUGEPAGE);
    return pages;
}

void *bulk_alloc(size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size += sizeof(union header);
    union header *header = size < MAPPED_FROM ? calloc(1, size) : map_pages(size);
    if (!header)
        return NULL;
    header->size = size;
    return header + 1;
}

void bulk_free(void *block)
{
    if (!block)
        return;
    union header *header = (union header *)block - 1;
    if (header->size < MAPPED_FROM)
        free(header);
    else
        munmap(header, header->size);
}
