// Reads a device's memory from the host, and says what came of it.
//
//   touch DEVICE PLUGIN

#define _POSIX_C_SOURCE 200809L
#include <signal.h>
#include <unistd.h>

#include "gemcut.h"

static void on_fault(int number) {
  (void)number;
  _exit(write(1, "faulted\n", 8) < 0);
}

// The sanitizer would fault first, on its own record of the address.
__attribute__((no_sanitize("address"))) static char touch(const volatile char* data) { return *data; }

int main(int argc, char** argv) {
  const gemcut_device* device;
  void* data;
  if (argc < 3 || gemcut_load_plugin(argv[2], NULL) || gemcut_find_device(argv[1], &device)) return 1;
  if (gemcut_alloc(device, 1, &data) || gemcut_upload(device, data, "x", 1, NULL)) return 1;
  signal(SIGSEGV, on_fault);
  _exit(touch(data) != 'x' || write(1, "touched\n", 8) < 0);
}
