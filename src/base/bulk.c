#include "base/bulk.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A sanitizer sees only into malloc's. */
#ifdef KILN_SANITIZED
static size_t mapped_from = SIZE_MAX;
#else
static size_t mapped_from = 64 << 10;
#endif

struct header {
    _Alignas(max_align_t) size_t size;
    bool is_mapped;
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

static void *finish(struct header *header, size_t size, bool is_mapped)
{
    if (!header)
        return NULL;
    *header = (struct header){size, is_mapped};
    return header + 1;
}

void *bulk_alloc(size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size += sizeof(struct header);
    return finish(size < mapped_from ? calloc(1, size) : map_pages(size), size, size >= mapped_from);
}

void *bulk_resize(void *block, size_t size)
{
    struct header *header = block ? (struct header *)block - 1 : NULL;
    if (size > SIZE_MAX / 2)
        return NULL;
    size += sizeof *header;
    if (header && header->is_mapped) {
        void *pages = mremap(header, header->size, size, MREMAP_MAYMOVE);
        return finish(pages == MAP_FAILED ? NULL : pages, size, true);
    }
    if (size < mapped_from)
        return finish(realloc(header, size), size, false);
    struct header *pages = map_pages(size);
    if (pages && header) {
        memcpy(pages, header, header->size < size ? header->size : size);
        free(header);
    }
    return finish(pages, size, true);
}

void bulk_free(void *block)
{
    if (!block)
        return;
    struct header *header = (struct header *)block - 1;
    if (header->is_mapped)
        munmap(header, header->size);
    else
        free(header);
}

void bulk_use_heap(void)
{
    mapped_from = SIZE_MAX;
}
