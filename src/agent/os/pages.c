#include "agent/os/pages.h"

#include "base/util.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/memfd.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *pages_map(size_t size)
{
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, size, MADV_NOHUGEPAGE); /* or one byte would cost 2 MB */
    return pages;
}

void *pages_map_aligned(size_t size)
{
    char *pages = pages_map(size + LARGE_PAGE);
    if (!pages)
        return NULL;
    size_t before = align_up((uintptr_t)pages, LARGE_PAGE) - (uintptr_t)pages;
    if (before)
        munmap(pages, before);
    munmap(pages + before + size, LARGE_PAGE - before);
    return pages + before;
}

void pages_prepare(void *page)
{
    enum {
        POPULATE_WRITE = 23
    }; /* from Linux 5.14 */
    madvise(page, LARGE_PAGE, MADV_HUGEPAGE);
    madvise(page, LARGE_PAGE, POPULATE_WRITE);
}

void pages_clear(void *pages, size_t size)
{
    if (madvise(pages, size, MADV_DONTNEED)) /* as under mlockall */
        memset(pages, 0, size);
}

/* The kernel adds 0 to the word atomically, and compares it with what makes no second wake-up likely. */
bool pages_writable(uintptr_t address)
{
    uint32_t nobody = 0;
    return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, NULL, address,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0x7ad)) >= 0;
}

void pages_unmap(void *pages, size_t size)
{
    if (pages)
        munmap(pages, size);
}

int pages_file(void)
{
    int fd = (int)syscall(SYS_memfd_create, "kiln-recording", MFD_CLOEXEC);
    return fd >= 0 ? fd : open("/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
}
