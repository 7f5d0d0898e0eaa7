// A CUDA driver that computes nothing and reports each launch. Its two GPUs are sm_990, which no real NVRTC supports.
// Work on streams is done at once, but only in the context that the stream and any event belong to.
// CURRENT names the context that the process starts in. The functions that are not here do nothing.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char* name;
  int device;
} Context;
static Context contexts[] = {{"primary0", 0}, {"primary1", 1}, {"green0", 0}};
static _Thread_local Context* stack[8];
static _Thread_local int depth;

static const char* current(void) { return stack[depth] ? stack[depth]->name : "none"; }

__attribute__((constructor)) static void start(void) {
  for (int i = 0; i < 3; i++)
    if (getenv("CURRENT") && !strcmp(getenv("CURRENT"), contexts[i].name)) stack[0] = &contexts[i];
}

__attribute__((destructor)) static void end(void) {
  if (getenv("CURRENT")) fprintf(stderr, "left %s at depth %d\n", current(), depth);
}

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
  static const int values[100] = {[1] = 1024, [5] = 1 << 30, [8] = 48 << 10, [10] = 32,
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

int cuGetErrorName(int status, const char** text) {
  *text = "MOCK_ERROR";
  return 0;
}
int cuGetErrorString(int status, const char** text) { return cuGetErrorName(status, text); }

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

enum { INVALID_VALUE = 1, INVALID_CONTEXT = 201, INVALID_HANDLE = 400, NOT_READY = 600 };

// A stream or an event.
typedef struct {
  Context* context;
  int flags, is_pending;
} Handle;

// What a wait for a stream gives.
int mock_failure;

static int check(const Handle* handle) {
  if (!stack[depth]) return INVALID_CONTEXT;
  return handle && handle->context != stack[depth] ? INVALID_HANDLE : 0;
}
static int create(Handle** handle, int flags) {
  *handle = malloc(sizeof(Handle));
  **handle = (Handle){stack[depth], flags, 0};
  return check(NULL);
}
static int queue(Handle* stream) {
  if (stream) stream->is_pending = 1;
  return check(stream);
}

int cuStreamCreate(Handle** stream, int flags) { return flags == 1 ? create(stream, flags) : INVALID_VALUE; }
int cuStreamQuery(Handle* stream) { return stream && stream->is_pending ? NOT_READY : check(stream); }
int cuStreamWaitEvent(Handle* stream, Handle* event) { return event->flags == 1 ? INVALID_HANDLE : queue(stream); }
int cuStreamSynchronize(Handle* stream) {
  if (stream) stream->is_pending = 0;
  return mock_failure ? mock_failure : check(stream);
}

int cuEventCreate(Handle** event, int flags) { return create(event, flags); }
int cuEventRecord(Handle* event, Handle* stream) { return queue(event) | check(stream); }
int cuEventQuery(Handle* event) { return cuStreamQuery(event); }
int cuEventSynchronize(Handle* event) { return cuStreamSynchronize(event); }
int cuEventElapsedTime(float* milliseconds, Handle* start, Handle* end) {
  *milliseconds = 250;
  return start->flags || end->flags ? INVALID_HANDLE : cuEventQuery(start) | cuEventQuery(end);
}

int cuMemHostAlloc(void** address, size_t bytes) { return check(NULL) | posix_memalign(address, 256, bytes); }
int cuMemGetInfo_v2(size_t* unused, size_t* total) {
  *unused = 1 << 29;
  *total = 1 << 30;
  return check(NULL);
}
int cuMemsetD8Async(void* to, unsigned char value, size_t bytes, Handle* stream) {
  memset(to, value, bytes);
  return queue(stream);
}
int cuMemcpyAsync(void* to, const void* from, size_t bytes, Handle* stream) {
  memcpy(to, from, bytes);
  return queue(stream);
}
int cuMemcpyPeerAsync(void* to, Context* own, const void* from, Context* other, size_t bytes, Handle* stream) {
  return own != stack[depth] || other == own ? INVALID_CONTEXT : cuMemcpyAsync(to, from, bytes, stream);
}
