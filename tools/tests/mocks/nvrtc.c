// NVRTC of version MAJOR.MINOR, which supports ARCHITECTURES. The functions that are not here do nothing.
#include <string.h>

static const int architectures[] = {ARCHITECTURES};

int nvrtcVersion(int* major, int* minor) {
  *major = MAJOR;
  *minor = MINOR;
  return 0;
}
int nvrtcGetNumSupportedArchs(int* count) {
  *count = sizeof architectures / sizeof(int);
  return 0;
}
int nvrtcGetSupportedArchs(int* list) {
  memcpy(list, architectures, sizeof architectures);
  return 0;
}
