#include "base/io.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* A negative offset writes at the descriptor's position. */
bool pwrite_all(int fd, const void *data, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        const char *from = (const char *)data + done;
        ssize_t count =
            offset < 0 ? write(fd, from, size - done) : pwrite(fd, from, size - done, offset + (off_t)done);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool write_all(int fd, const void *data, size_t size)
{
    return pwrite_all(fd, data, size, -1);
}

bool pread_all(int fd, void *data, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, (char *)data + done, size - done, offset + (off_t)done);
        if (count == 0)
            errno = EIO;
        if (count <= 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool copy_all(int from, int to, off_t size)
{
    enum {
        BLOCK = 1 << 16
    };
    char *block = malloc(BLOCK);
    bool ok = block;
    for (off_t at = 0; ok && at < size; at += BLOCK) {
        size_t count = min_u64(BLOCK, (uint64_t)(size - at));
        ok = pread_all(from, block, count, at) && write_all(to, block, count);
    }
    free(block);
    return ok;
}

bool read_and_close(int fd, struct buffer *into, size_t limit)
{
    enum {
        BLOCK = 4096
    };
    size_t start = into->size;
    int cause = 0;
    for (ssize_t count = 1; count && !cause;) {
        if (!buffer_reserve(into, BLOCK)) {
            cause = ENOMEM;
        } else if ((count = read(fd, into->data + into->size, into->capacity - into->size)) < 0) {
            cause = errno == EINTR ? 0 : errno;
        } else {
            into->size += (size_t)count;
            cause = into->size - start > limit ? EFBIG : 0;
        }
    }
    close(fd);
    errno = cause;
    return !cause;
}

bool read_file(const char *path, struct buffer *into, size_t limit)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read_and_close(fd, into, limit);
}
