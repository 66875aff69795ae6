/* For LD_PRELOAD: while the file `stall` exists, a write to a recording makes the file `stalled` and waits.
 */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    while (!access("stall", F_OK)) {
        close(open("stalled", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
        usleep(10000);
    }
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}
