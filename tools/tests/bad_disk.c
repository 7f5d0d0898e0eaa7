// Preloaded, it spoils writes to the files under a folder called "kernels", in the way that FAULT names.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is(const char* fault, const char* path) {
  return !strcmp(getenv("FAULT"), fault) && strstr(path, "/kernels/");
}

int open64(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  if (flags & O_CREAT && is("read-only", path)) return errno = EROFS, -1;
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

ssize_t write(int file, const void* bytes, size_t count) {
  char link[32], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  if (count < 1000 || readlink(link, path, sizeof path - 1) < 0 || !(is("full", path) || is("killed", path)))
    return syscall(SYS_write, file, bytes, count);
  syscall(SYS_write, file, bytes, count / 2);
  if (is("killed", path)) raise(SIGKILL);
  return errno = ENOSPC, -1;
}
