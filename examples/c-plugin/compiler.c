// A Gemcut plugin in plain C, for a chip with a C++ compiler, which gets every op from the portable kernels. The "chip"
// is the host: its compiler is c++, a warp is one thread, and a block's threads take turns between barriers.
//
//   cc -O2 -shared -fPIC -I core/abi/include examples/c-plugin/compiler.c -o libturns.so
//   gemcut conform --plugin libturns.so --device turns:0 --quick

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#include "gemcut_plugin.h"

enum { MAX_THREADS = 1024, STACK_BYTES = 128 << 10 };

// ---- Memory. Replace each body with a call to your SDK. ----

static GemcutStatus list_devices(void* context, const GemcutDevice* const** devices, const GemcutSink* error) {
  static const GemcutDevice device = {
      .size = sizeof device,
      .name = "C example with a compiler (simulated)",
      .architecture = "turns1",
      .dtypes =
          1 << GEMCUT_F32 | 1 << GEMCUT_F16 | 1 << GEMCUT_BF16 | 1 << GEMCUT_I64 | 1 << GEMCUT_I32 | 1 << GEMCUT_BOOL,
      .flags = GEMCUT_RUNS_PORTABLE_KERNELS | GEMCUT_SIMULATED | GEMCUT_SHARES_HOST_MEMORY,
      .memory = 1 << 30,
      .units = 1,
      .warp_size = 1,
      .max_threads = MAX_THREADS,
      .max_blocks = 1 << 20,
      .shared_memory = 64 << 10};
  static const GemcutDevice* const list[] = {&device, NULL};
  *devices = list;
  return GEMCUT_OK;
}

static GemcutStatus allocate(void* context, size_t device, size_t bytes, void** data, const GemcutSink* error) {
  *data = bytes <= 1 << 30 ? malloc(bytes) : NULL;
  return *data ? GEMCUT_OK : GEMCUT_FAIL(error, GEMCUT_OUT_OF_MEMORY, "out of memory");
}

static GemcutStatus release(void* context, size_t device, void* data, size_t bytes, const GemcutSink* error) {
  free(data);
  return GEMCUT_OK;
}

static GemcutStatus copy(void* context, size_t device, uint32_t direction, void* to, const void* from, size_t bytes,
                         void* stream, const GemcutSink* error) {
  memcpy(to, from, bytes);
  return GEMCUT_OK;
}

static GemcutStatus synchronize(void* context, size_t device, void* stream, const GemcutSink* error) {
  return GEMCUT_OK;
}

// ---- The compiler. ----

// What a running thread knows. The primitives declare it too.
typedef struct {
  unsigned thread, block, threads, blocks;
  int (*barrier)(int vote);
} Place;

// CUDA's keywords and built-ins, and C's math functions. With a warp of 1 there is no shuffle to define.
static const char PRIMITIVES[] =
    "#include <math.h>\n"
    "#define __device__\n"
    "#define __global__\n"
    "#define __shared__ static\n"
    "#define __forceinline__ inline\n"
    "#define __launch_bounds__(...)\n"
    "struct Dim { unsigned x; };\n"
    "static struct Place { Dim thread, block, threads, blocks; int (*barrier)(int); }* here;\n"
    "#define threadIdx here->thread\n"
    "#define blockIdx here->block\n"
    "#define blockDim here->threads\n"
    "#define gridDim here->blocks\n"
    "#define __syncthreads() (void)here->barrier(0)\n"
    "#define __syncthreads_or(vote) here->barrier(vote)\n";

// Binaries are cached under this text, so it has all that could change them.
#define COMPILER "c++ -std=c++17 -O1 -w -fno-strict-aliasing -ffp-contract=off -shared -fPIC -xc++"

static GemcutStatus name_compiler(void* context, const GemcutSink* identity, const GemcutSink* error) {
  identity->write(identity->context, COMPILER, sizeof COMPILER - 1);
  return GEMCUT_OK;
}

// Makes a file, and fills in the end of its path.
static FILE* temporary(char* path) {
  const int file = mkstemp(path);
  return file < 0 ? NULL : fdopen(file, "w");
}

static GemcutStatus compile(void* context, const char* architecture, const char* source, const char* entry,
                            size_t threads, const GemcutSink* binary, const GemcutSink* error) {
  char path[] = "/tmp/turns-XXXXXX", command[256], bytes[4096];
  FILE* file = temporary(path);
  if (!file) return GEMCUT_FAIL(error, GEMCUT_COMPILE_ERROR, "cannot make a file in /tmp");
  fprintf(file, "%s\nextern \"C\" void start(Place* at, const Params* p) { here = at; %s(*p); }\n", source, entry);
  // The library takes the place of its source.
  snprintf(command, sizeof command, COMPILER " - -o %s < %s", path, path);
  file = fclose(file) == 0 && system(command) == 0 ? fopen(path, "r") : NULL;
  unlink(path);
  if (!file) return GEMCUT_FAIL(error, GEMCUT_COMPILE_ERROR, "c++ failed");
  for (size_t count; (count = fread(bytes, 1, sizeof bytes, file));) binary->write(binary->context, bytes, count);
  fclose(file);
  return GEMCUT_OK;
}

static GemcutStatus load(void* context, size_t device, const void* binary, size_t size, const char* entry,
                         uint64_t* kernel, const GemcutSink* error) {
  char path[] = "/tmp/turns-XXXXXX";
  FILE* file = temporary(path);
  if (!file) return GEMCUT_FAIL(error, GEMCUT_COMPILE_ERROR, "cannot make a file in /tmp");
  const size_t written = fwrite(binary, 1, size, file);
  void* library = fclose(file) == 0 && written == size ? dlopen(path, RTLD_NOW) : NULL;
  unlink(path);
  *kernel = library ? (uintptr_t)dlsym(library, "start") : 0;
  return *kernel ? GEMCUT_OK : GEMCUT_FAIL(error, GEMCUT_COMPILE_ERROR, "the kernel did not load");
}

// ---- The launch. On a real chip, this is one call. ----

static const GemcutLaunch* current;
static Place place;
static ucontext_t scheduler, threads[MAX_THREADS];
static char stacks[MAX_THREADS][STACK_BYTES], has_ended[MAX_THREADS];
static int votes, result;

static int barrier(int vote) {
  votes |= vote;
  swapcontext(&threads[place.thread], &scheduler);
  return result;
}

static void run_thread(void) {
  ((void (*)(Place*, const void*))current->kernel)(&place, current->params);
  has_ended[place.thread] = 1;
}

static void start_thread(unsigned thread) {
  getcontext(&threads[thread]);
  threads[thread].uc_stack = (stack_t){.ss_sp = stacks[thread], .ss_size = STACK_BYTES};
  threads[thread].uc_link = &scheduler;
  makecontext(&threads[thread], run_thread, 0);
  has_ended[thread] = 0;
}

// Runs each thread to its next barrier, and says whether any is waiting there.
static int take_turns(void) {
  static int is_waiting;
  for (is_waiting = 0, place.thread = 0; place.thread < place.threads; ++place.thread) {
    if (!has_ended[place.thread]) swapcontext(&scheduler, &threads[place.thread]);
    is_waiting |= !has_ended[place.thread];
  }
  result = votes != 0, votes = 0;
  return is_waiting;
}

static GemcutStatus launch(void* context, size_t device, const GemcutLaunch* launch, const GemcutSink* error) {
  static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&one_at_a_time);
  current = launch;
  for (place = (Place){0, 0, launch->threads, launch->blocks, barrier}; place.block < place.blocks; ++place.block) {
    for (unsigned thread = 0; thread < place.threads; ++thread) start_thread(thread);
    while (take_turns()) {}
  }
  pthread_mutex_unlock(&one_at_a_time);
  return GEMCUT_OK;
}

// ---- The tables. ----

const GemcutPlugin* gemcut_plugin(const GemcutHost* host, const GemcutSink* error) {
  static const GemcutDriver driver = {.size = sizeof driver,
                                      .devices = list_devices,
                                      .alloc = allocate,
                                      .free = release,
                                      .copy = copy,
                                      .synchronize = synchronize,
                                      .compiler = name_compiler,
                                      .compile_entry = compile,
                                      .load = load,
                                      .launch = launch};
  static const GemcutPlugin plugin = {.size = sizeof plugin,
                                      .abi_major = GEMCUT_ABI_MAJOR,
                                      .abi_minor = GEMCUT_ABI_MINOR,
                                      .prelude_version = GEMCUT_PRELUDE_VERSION,
                                      .name = "turns",
                                      .driver = &driver,
                                      .primitives = PRIMITIVES};
  return &plugin;
}
