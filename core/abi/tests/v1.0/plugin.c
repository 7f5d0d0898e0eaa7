// A plugin as it was written for ABI 1.0, built against the 1.0 header beside it. Every later Gemcut must load it and
// pass it in conformance, so neither file is ever edited.

#include <stdlib.h>

#include "gemcut_plugin.h"

static const GemcutDevice device = {sizeof device, "Frozen at 1.0", "frozen", 1 << GEMCUT_F32, GEMCUT_SIMULATED, 1 << 30, 1, 1, 1, 1, 0};

static GemcutStatus list_devices(void *context, const GemcutDevice *const **devices, const GemcutSink *error) {
  static const GemcutDevice *const list[] = {&device, NULL};
  *devices = list;
  return GEMCUT_OK;
}

static GemcutStatus allocate(void *context, size_t ordinal, size_t bytes, void **data, const GemcutSink *error) {
  return (*data = malloc(bytes)) ? GEMCUT_OK : GEMCUT_FAIL(error, GEMCUT_OUT_OF_MEMORY, "out of memory");
}

static GemcutStatus release(void *context, size_t ordinal, void *data, size_t bytes, const GemcutSink *error) {
  return free(data), GEMCUT_OK;
}

static GemcutStatus copy(void *context, size_t ordinal, uint32_t direction, void *to, const void *from, size_t bytes,
                         void *stream, const GemcutSink *error) {
  return memcpy(to, from, bytes), GEMCUT_OK;
}

static GemcutStatus synchronize(void *context, size_t ordinal, void *stream, const GemcutSink *error) { return GEMCUT_OK; }

typedef struct {
  size_t rank, count, dim, index, chunk, scratch;
  struct { size_t size; ptrdiff_t input, src, out; } dims[64];
} Scatter;

// Each chunk passes through the workspace, so that every part of a plan is used.
static GemcutStatus run_scatter(void *state, const GemcutRun *run, const GemcutSink *error) {
  const Scatter *s = state;
  float *scratch = (float *)((char *)run->workspace + s->scratch);
  for (size_t element = 0; element < s->count; ++element) {
    const float *input = run->operands[0].data, *src = run->operands[1].data;
    float *out = run->outputs[0];
    int in_slice = 0;
    for (size_t d = 0, rest = element; d < s->rank; rest /= s->dims[d++].size) {
      ptrdiff_t i = rest % s->dims[d].size;
      input += i * s->dims[d].input, src += i * s->dims[d].src, out += i * s->dims[d].out;
      in_slice |= d == s->dim && (size_t)i == s->index;
    }
    scratch[element % s->chunk] = in_slice ? *src : *input;
    *out = scratch[element % s->chunk];
  }
  return GEMCUT_OK;
}

static GemcutStatus plan_scatter(void *state, const GemcutPlanner *planner, const GemcutSink *error) {
  const GemcutLayout *input = planner->args[0]->tensor, *src = planner->args[1]->tensor, *out = planner->outputs[0];
  Scatter s = {.rank = out->rank, .count = 1, .dim = (planner->args[2]->integer + out->rank) % out->rank};
  s.index = (planner->args[3]->integer + out->shape[s.dim]) % out->shape[s.dim];
  for (size_t d = 0; d < s.rank; ++d) {
    s.count *= s.dims[d].size = out->shape[d];
    s.dims[d].input = input->strides[d], s.dims[d].out = out->strides[d];
    s.dims[d].src = d == s.dim ? 0 : src->strides[d - (d > s.dim)];
  }
  const GemcutInput count = {"N", s.count};
  GemcutStatus status = planner->choose(planner->host, "frozen_scatter", &count, 1, "CHUNK", &s.chunk, error);
  if (!status) status = planner->workspace(planner->host, s.chunk * sizeof(float), &s.scratch, error);
  if (!status) status = allocate(NULL, 0, sizeof s, &state, error);
  if (status) return status;
  const GemcutStep step = {sizeof step, memcpy(state, &s, sizeof s), run_scatter, free};
  return planner->call(planner->host, &step, error);
}

static GemcutDriver driver = {sizeof driver, list_devices, allocate, release, copy, synchronize};
static const GemcutParam chunk = {sizeof chunk, "CHUNK", (const int64_t[]){4, 64}, 2};
static const GemcutKernelSpec kernel = {sizeof kernel, "frozen_scatter", "copy", (const char *const[]){"N", NULL},
                                        (const GemcutParam *const[]){&chunk, NULL}};
static GemcutHeuristics heuristics = {sizeof heuristics, "frozen.yaml",
                                      "version: 1\nkernels:\n  frozen_scatter:\n    params:\n      CHUNK: 4 if N < 64 else 64\n"};
static GemcutOverride scatter = {sizeof scatter, "select_scatter", "frozen scatter", NULL, NULL, plan_scatter};
static GemcutPlugin plugin = {sizeof plugin, GEMCUT_ABI_MAJOR, GEMCUT_ABI_MINOR, GEMCUT_PRELUDE_VERSION, "frozen", NULL, &driver, NULL,
                              (const GemcutKernelSpec *const[]){&kernel, NULL}, (const GemcutHeuristics *const[]){&heuristics, NULL},
                              (const GemcutOverride *const[]){&scatter, NULL}};

const GemcutPlugin *gemcut_plugin(const GemcutHost *host, const GemcutSink *error) {
#ifdef TAMPER  // Tests of bad plugins alter the tables here.
  TAMPER;
#endif
  return &plugin;
}
