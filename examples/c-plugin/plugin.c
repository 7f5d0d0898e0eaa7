// A Gemcut plugin in plain C, for a chip that is not SIMT. It has no kernel compiler, so it gets none of the portable
// kernels and supplies each op as an override: here cdist, in f32. The "chip" is a loop on the host.
//
//   cc -O2 -shared -fPIC -I core/abi/include examples/c-plugin/plugin.c -o libplain.so -lm
//   gemcut conform --plugin libplain.so --device plain:0

#include <math.h>
#include <stdlib.h>

#include "gemcut_plugin.h"

// ---- The driver. Replace each body with a call to your SDK. ----

static GemcutStatus list_devices(void* context, const GemcutDevice* const** devices, const GemcutSink* error) {
  static const GemcutDevice device = {.size = sizeof device,
                                      .name = "Plain C example (simulated)",
                                      .architecture = "plain1",
                                      .dtypes = 1 << GEMCUT_F32,
                                      .flags = GEMCUT_SIMULATED | GEMCUT_SHARES_HOST_MEMORY,
                                      .memory = 1 << 30,
                                      .units = 1,
                                      .warp_size = 1,
                                      .max_threads = 1,
                                      .max_blocks = 1};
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

// ---- cdist(x1, x2, p). The host has checked the arguments; `plan` sees shapes, and `run` sees addresses. ----

typedef struct {
  double p;
  size_t rank, count, features;
  ptrdiff_t x1_feature, x2_feature;
  struct {
    size_t size;
    ptrdiff_t x1, x2, out;
  } dims[64]; // The output's dimensions.
} Cdist;

static double distance(const Cdist* c, const float* a, const float* b) {
  double largest = 0, sum = 0;
  for (size_t k = 0; k < c->features; ++k) {
    double gap = fabs((double)a[(ptrdiff_t)k * c->x1_feature] - b[(ptrdiff_t)k * c->x2_feature]);
    if (isnan(gap)) return gap;
    largest = fmax(largest, gap);
    sum += gap > 0;
  }
  if (c->p == 0) return sum;
  if (largest == 0 || isinf(largest) || isinf(c->p)) return largest;
  sum = 0; // Dividing by the largest gap keeps every power in range.
  for (size_t k = 0; k < c->features; ++k)
    sum += pow(fabs((double)a[(ptrdiff_t)k * c->x1_feature] - b[(ptrdiff_t)k * c->x2_feature]) / largest, c->p);
  return largest * pow(sum, 1 / c->p);
}

static GemcutStatus run_cdist(void* state, const GemcutRun* run, const GemcutSink* error) {
  const Cdist* c = state;
  for (size_t pair = 0; pair < c->count; ++pair) {
    const float *a = run->operands[0].data, *b = run->operands[1].data;
    float* out = run->outputs[0];
    for (size_t d = 0, rest = pair; d < c->rank; rest /= c->dims[d++].size) {
      ptrdiff_t i = rest % c->dims[d].size;
      a += i * c->dims[d].x1, b += i * c->dims[d].x2, out += i * c->dims[d].out;
    }
    *out = distance(c, a, b);
  }
  return GEMCUT_OK;
}

// The stride of the dimension that is `back` from the end, or 0 where the tensor is broadcast.
static ptrdiff_t stride(const GemcutLayout* tensor, size_t back) {
  return back <= tensor->rank && tensor->shape[tensor->rank - back] > 1 ? tensor->strides[tensor->rank - back] : 0;
}

static GemcutStatus plan_cdist(void* state, const GemcutPlanner* planner, const GemcutSink* error) {
  const GemcutLayout *x1 = planner->args[0]->tensor, *x2 = planner->args[1]->tensor, *out = planner->outputs[0];
  Cdist* c = malloc(sizeof *c);
  if (!c) return GEMCUT_FAIL(error, GEMCUT_OUT_OF_MEMORY, "no memory for the plan");
  *c = (Cdist){planner->args[2]->real, out->rank, 1, x1->shape[x1->rank - 1], stride(x1, 1), stride(x2, 1)};
  for (size_t d = 0, back = 1; d < c->rank; ++d, ++back) {
    c->count *= c->dims[d].size = out->shape[out->rank - back];
    c->dims[d].x1 = back == 1 ? 0 : stride(x1, back);
    c->dims[d].x2 = back == 2 ? 0 : stride(x2, back == 1 ? 2 : back);
    c->dims[d].out = stride(out, back);
  }
  const GemcutStep step = {.size = sizeof step, .state = c, .run = run_cdist, .release = free};
  return planner->call(planner->host, &step, error);
}

// ---- The tables. ----

const GemcutPlugin* gemcut_plugin(const GemcutHost* host, const GemcutSink* error) {
  static const GemcutDriver driver = {.size = sizeof driver,
                                      .devices = list_devices,
                                      .alloc = allocate,
                                      .free = release,
                                      .copy = copy,
                                      .synchronize = synchronize};
  static const GemcutOverride cdist = {
      .size = sizeof cdist, .target = "cdist", .name = "plain loop", .plan = plan_cdist};
  static const GemcutOverride* const overrides[] = {&cdist, NULL};
  static const GemcutPlugin plugin = {.size = sizeof plugin,
                                      .abi_major = GEMCUT_ABI_MAJOR,
                                      .abi_minor = GEMCUT_ABI_MINOR,
                                      .name = "plain",
                                      .driver = &driver,
                                      .overrides = overrides};
  return &plugin;
}
