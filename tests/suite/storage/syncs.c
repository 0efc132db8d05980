/* Preloaded into a program, it hands each sync to the simulated disk at $RINGBUS_TEST_DISK, and
 * returns that one's answer. With no such disk a sync succeeds at once. None reaches the kernel. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int fsync(int file) {
    const char *path = getenv("RINGBUS_TEST_DISK");
    if (!path) return 0;

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int disk = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    unsigned char answer = EIO;
    if (connect(disk, (struct sockaddr *)&address, sizeof address) == 0) {
        dprintf(disk, "/proc/%d/fd/%d\n", getpid(), file);
        while (read(disk, &answer, 1) < 0 && errno == EINTR) {}
    }
    close(disk);
    errno = answer;
    return answer ? -1 : 0;
}

int fdatasync(int file) { return fsync(file); }
