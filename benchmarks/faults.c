/* Preloaded by crashes.py. Counts the calls that change a file, in driftctl and in its git processes.
 * At the chosen call it kills them all, or starts to report a full disk. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct { long calls, fault_at, fills_disk; } *plan;

__attribute__((constructor)) void arm(void) {
    const char *file = getenv("FAULT_PLAN");
    int fd = file ? syscall(SYS_openat, AT_FDCWD, file, O_RDWR) : -1;
    if (fd >= 0) {
        plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        close(fd);
    }
}

void kill_after(long nanoseconds) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec delay = {.it_value = {nanoseconds / 1000000000, nanoseconds % 1000000000}};
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &delay, NULL);
}

static int fails(int needs_space) {
    if (!plan || (plan->fills_disk && !needs_space)) return 0;
    if (__sync_add_and_fetch(&plan->calls, 1) < plan->fault_at) return 0;
    if (!plan->fills_disk) kill(0, SIGKILL); /* The command has a process group of its own. */
    errno = ENOSPC;
    return 1;
}

static int is_file(int fd) {
    struct stat status;
    return plan && fd > 2 && !fstat(fd, &status) && S_ISREG(status.st_mode);
}

#define WRAP(type, name, parameters, arguments, counts, needs_space) \
    type name parameters { \
        static type (*real) parameters; \
        if (!real) real = dlsym(RTLD_NEXT, #name); \
        return (counts) && fails(needs_space) ? -1 : real arguments; \
    }

WRAP(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size), is_file(fd), 1)
WRAP(ssize_t, pwrite, (int fd, const void *data, size_t size, off_t at), (fd, data, size, at), is_file(fd), 1)
WRAP(ssize_t, pwrite64, (int fd, const void *data, size_t size, off64_t at), (fd, data, size, at), is_file(fd), 1)
WRAP(int, ftruncate, (int fd, off_t size), (fd, size), 1, 0)
WRAP(int, ftruncate64, (int fd, off64_t size), (fd, size), 1, 0)
WRAP(int, fsync, (int fd), (fd), 1, 0)
WRAP(int, fdatasync, (int fd), (fd), 1, 0)
WRAP(int, fchmod, (int fd, mode_t mode), (fd, mode), 1, 0)
WRAP(int, chmod, (const char *path, mode_t mode), (path, mode), 1, 0)
WRAP(int, rename, (const char *old, const char *new), (old, new), 1, 0)
WRAP(int, renameat, (int from, const char *old, int to, const char *new), (from, old, to, new), 1, 0)
WRAP(int, link, (const char *old, const char *new), (old, new), 1, 1)
WRAP(int, symlink, (const char *target, const char *path), (target, path), 1, 1)
WRAP(int, symlinkat, (const char *target, int at, const char *path), (target, at, path), 1, 1)
WRAP(int, unlink, (const char *path), (path), 1, 0)
WRAP(int, unlinkat, (int at, const char *path, int flags), (at, path, flags), 1, 0)
WRAP(int, rmdir, (const char *path), (path), 1, 0)
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode), access(path, F_OK), 1)
WRAP(int, mkdirat, (int at, const char *path, mode_t mode), (at, path, mode), faccessat(at, path, F_OK, 0), 1)

#define WRAP_OPEN(name, at, ...) \
    int name(__VA_ARGS__, int flags, ...) { \
        va_list rest; \
        va_start(rest, flags); \
        int mode = va_arg(rest, int); \
        va_end(rest); \
        int changes = plan && flags & O_CREAT && (flags & O_TRUNC || faccessat(at, path, F_OK, 0)); \
        return changes && fails(1) ? -1 : syscall(SYS_openat, at, path, flags, mode); \
    }

WRAP_OPEN(open, AT_FDCWD, const char *path)
WRAP_OPEN(open64, AT_FDCWD, const char *path)
WRAP_OPEN(openat, at, int at, const char *path)
WRAP_OPEN(openat64, at, int at, const char *path)
