// A CUDA driver that computes nothing and reports each launch. Its two GPUs are sm_990, which no real NVRTC supports.
// CURRENT names the context that the process starts in. The functions that are not here do nothing.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char* name;
  int device;
} Context;
static Context contexts[] = {{"primary0", 0}, {"primary1", 1}, {"green0", 0}}, *stack[8];
static int depth;

static const char* current(void) { return stack[depth] ? stack[depth]->name : "none"; }

__attribute__((constructor)) static void start(void) {
  for (int i = 0; i < 3; i++)
    if (getenv("CURRENT") && !strcmp(getenv("CURRENT"), contexts[i].name)) stack[0] = &contexts[i];
}

__attribute__((destructor)) static void end(void) { fprintf(stderr, "left %s at depth %d\n", current(), depth); }

int cuDriverGetVersion(int* version) {
  *version = 13000;
  return 0;
}
int cuDeviceGetCount(int* count) {
  *count = 2;
  return 0;
}
int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}
int cuDeviceGetName(char* name, int size, int device) {
  strcpy(name, "Mock GPU");
  return 0;
}
int cuDeviceTotalMem_v2(size_t* bytes, int device) {
  *bytes = 1 << 30;
  return 0;
}
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  static const int values[80] = {[1] = 1024, [5] = 1 << 30, [8] = 48 << 10, [10] = 32,
                                 [16] = 8,   [39] = 2048,   [75] = 99};
  *value = values[attribute];
  return 0;
}

int cuDevicePrimaryCtxRetain(Context** context, int device) {
  *context = &contexts[device];
  return 0;
}
int cuCtxGetCurrent(Context** context) {
  *context = stack[depth];
  return 0;
}
int cuCtxSetCurrent(Context* context) {
  stack[depth] = context;
  return 0;
}
int cuCtxGetDevice(int* device) {
  *device = stack[depth]->device;
  return 0;
}
int cuCtxPushCurrent_v2(Context* context) {
  stack[++depth] = context;
  return 0;
}
int cuCtxPopCurrent_v2(Context** context) {
  *context = stack[depth--];
  return 0;
}

int cuMemAlloc_v2(void** address, size_t bytes) { return posix_memalign(address, 256, bytes); }
int cuLibraryGetKernel(const char** kernel) {
  *kernel = "any context";
  return 0;
}
int cuKernelGetFunction(const char** function) {
  *function = current();
  return 0;
}
int cuLaunchKernel(const char* function) {
  fprintf(stderr, "launched in %s a kernel of %s\n", current(), function);
  return 0;
}
