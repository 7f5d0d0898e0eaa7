// Every function of the C API, used rightly and wrongly. tools/tests/c_api.rs builds and runs it.

#include <stdio.h>
#include <stdlib.h>

#include "gemcut.h"
// A program may be a host and a plugin at once.
#include "gemcut_plugin.h"

#define EXPECT(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, gemcut_last_error()), exit(1)))
#define OK(call) EXPECT((call) == GEMCUT_OK)
#define FAILS(call, status, text) EXPECT((call) == (status) && strstr(gemcut_last_error(), text))
#define INVALID(call, text) FAILS(call, GEMCUT_INVALID_ARGUMENT, text)

static const gemcut_dtype F32 = {2, 32, 1}, I64 = {0, 64, 1};
static const gemcut_device* cpu;

static const gemcut_op* op(const char* name) {
  const gemcut_op* found;
  OK(gemcut_find_op(name, &found));
  return found;
}

static gemcut_value of_tensor(const gemcut_tensor* tensor) { return (gemcut_value){GEMCUT_VALUE_TENSOR, {tensor}}; }
static gemcut_value of_int(int64_t value) { return (gemcut_value){GEMCUT_VALUE_INT, {.integer = value}}; }
static gemcut_value of_float(double value) { return (gemcut_value){GEMCUT_VALUE_FLOAT, {.real = value}}; }

static void listings(void) {
  const gemcut_device *devices[16] = {0}, *device = NULL;
  const gemcut_op *ops[2] = {0}, *missing = NULL;
  size_t count, simulated = 0, cpus = 0;
  OK(gemcut_devices(devices, 16, &count));
  for (size_t i = 0; i < count && i < 16; i++) {
    simulated += gemcut_device_is_simulated(devices[i]);
    cpus += devices[i] == cpu;
  }
  EXPECT(simulated == 2 && cpus == 1 && *gemcut_device_model(cpu) && *gemcut_version());
  OK(gemcut_ops(NULL, 0, &count));
  OK(gemcut_ops(ops, 1, &count));
  EXPECT(count > 200 && ops[0] == op("abs") && !ops[1] && !strcmp(gemcut_op_name(ops[0]), "abs"));

  const gemcut_op* cdist = op("cdist");
  EXPECT(*gemcut_op_summary(cdist) && !strcmp(gemcut_op_arg_name(cdist, 2), "p") && !gemcut_op_arg_name(cdist, 3));
  EXPECT(gemcut_op_arg_kinds(cdist, 2) == (1 << GEMCUT_VALUE_NONE | 1 << GEMCUT_VALUE_INT | 1 << GEMCUT_VALUE_FLOAT));
  EXPECT(!gemcut_op_arg_kinds(cdist, 3) && gemcut_op_arg_kinds(op("cat"), 9) == 1 << GEMCUT_VALUE_TENSOR);
  EXPECT(!strcmp(gemcut_op_output_name(op("knn"), 1), "indices") && !gemcut_op_output_name(cdist, 1));
  EXPECT(!gemcut_op_name(NULL) && !gemcut_device_name(NULL) && !gemcut_plan_workspace(NULL));

  FAILS(gemcut_find_op("cdsit", &missing), GEMCUT_NOT_FOUND, "did you mean \"cdist\"");
  FAILS(gemcut_find_device("\xff", &device), GEMCUT_NOT_FOUND, "the devices here are");
  FAILS(gemcut_load_plugin("absent.so", NULL), GEMCUT_PLUGIN_ERROR, "absent.so");
  FAILS(gemcut_load_heuristics("absent.yaml"), GEMCUT_HEURISTICS_ERROR, "absent.yaml");
  INVALID(gemcut_find_op(NULL, &missing), "`name`");
  INVALID(gemcut_ops(NULL, 1, &count), "`ops`");
  EXPECT(!missing && !device);
}

static void a_run_is_held_to_its_plan(void) {
  _Alignas(16) float x[] = {0, 0, 3, 4, 6, 8}, y[4] = {0};
  gemcut_tensor points = {x, {1, 0}, 2, F32, (int64_t[]){2, 2}, NULL, 0}, other = points, out = points;
  gemcut_value args[] = {of_tensor(&points), of_tensor(&other), of_float(1)};
  gemcut_plan* plan;
  out.data = y, out.strides = (int64_t[]){1, 2}, other.byte_offset = 8;
  OK(gemcut_plan_create(op("cdist"), cpu, args, 3, &out, 1, &plan));
#define RUN() gemcut_plan_run(plan, args, 3, &out, 1, NULL, 0, NULL)
  OK(RUN());
  EXPECT(y[0] == 7 && y[1] == 0 && y[2] == 14 && y[3] == 7 && *gemcut_plan_implementation(plan));
  other.byte_offset = 0;
  OK(RUN());
  EXPECT(y[0] == 0 && y[1] == 7);

#define REFUSED(field, value, text)   \
  do {                                \
    __typeof__(field) before = field; \
    field = value;                    \
    INVALID(RUN(), text);             \
    field = before;                   \
  } while (0)
  REFUSED(args[2], of_float(2), "`p` is not as it was planned");
  REFUSED(points.byte_offset, 4, "`x1` is not as it was planned");
  REFUSED(other.shape, ((int64_t[]){3, 2}), "`x2` is not as it was planned");
  REFUSED(out.strides, NULL, "`out` is not as it was planned");
  REFUSED(out.data, x, "must not share memory");
  REFUSED(out.data, NULL, "null");
  REFUSED(points.shape, NULL, "its shape is null");
  REFUSED(points.shape, ((int64_t[]){-1, 2}), "negative size");
  REFUSED(points.ndim, 1 << 30, "0 to 64 dimensions");
  REFUSED(points.dtype.lanes, 4, "4 lanes");
  REFUSED(points.device.device_type, 2, "must be on cpu");
  REFUSED(points.byte_offset, UINT64_MAX, "past the end of memory");
  REFUSED(args[0].kind, 99, "unknown kind 99");
  REFUSED(args[0].as.tensor, NULL, "`x1` must not be null");
  INVALID(gemcut_plan_run(plan, args, SIZE_MAX, &out, 1, NULL, 0, NULL), "at most 1048576");
  INVALID(gemcut_plan_run(plan, args, 3, NULL, 0, NULL, 0, NULL), "1 outputs");
  INVALID(gemcut_plan_run(plan, args, 3, &out, 1, NULL, 0, x), "`stream` must be null");
  INVALID(gemcut_plan_run(NULL, args, 3, &out, 1, NULL, 0, NULL), "`plan`");
  INVALID(gemcut_plan_output(plan, 1, &out, NULL), "must be below 1");
  gemcut_plan_destroy(plan);

  int64_t found[2];
  gemcut_value search[] = {args[0], args[1], of_int(1), of_float(3), of_int(GEMCUT_METRIC_MINKOWSKI)};
  gemcut_tensor results[] = {{y, {1, 0}, 2, F32, (int64_t[]){2, 1}, NULL, 0},
                             {found, {1, 0}, 2, I64, (int64_t[]){2, 1}, NULL, 0}};
  OK(gemcut_plan_create(op("knn"), cpu, search, 5, results, 2, &plan));
  INVALID(gemcut_plan_run(plan, search, 5, results, 2, NULL, 0, NULL), "`workspace` must have");
  gemcut_plan_destroy(plan);
  search[3] = of_float(2), search[4] = of_int(GEMCUT_METRIC_INNER_PRODUCT);
  OK(gemcut_plan_create(op("knn"), cpu, search, 5, results, 2, &plan));
  OK(gemcut_plan_run(plan, search, 5, results, 2, NULL, 0, NULL));
  EXPECT(found[0] == 0 && found[1] == 1 && y[0] == 0 && y[1] == 25);
  gemcut_plan_destroy(plan);
  gemcut_plan_destroy(NULL);
}

static void a_call_is_planned_before_its_memory_exists(void) {
  _Alignas(16) float x[] = {1, 2, 3};
  gemcut_tensor vector = {NULL, {1, 0}, 1, F32, (int64_t[]){3}, NULL, 0}, out = vector;
  gemcut_value arg = of_tensor(&vector);
  gemcut_plan* plan;
  size_t bytes;
  out.strides = (int64_t[]){-1};
  OK(gemcut_plan_create(op("neg"), cpu, &arg, 1, &out, 1, &plan));
  OK(gemcut_plan_output(plan, 0, &out, &bytes));
  float* y = out.data = malloc(bytes);
  INVALID(gemcut_plan_run(plan, &arg, 1, &out, 1, NULL, 0, NULL), "data pointer is null");
  vector.data = x;
  OK(gemcut_plan_run(plan, &arg, 1, &out, 1, NULL, 0, NULL));
  EXPECT(bytes == 20 && out.byte_offset == 16 && y[4] == -1 && y[2] == -3);
  gemcut_plan_destroy(plan);

  out = vector;
  out.data = y;
  OK(gemcut_plan_create(op("neg"), cpu, &arg, 1, &out, 1, &plan));
  INVALID(gemcut_plan_run(plan, &arg, 1, &vector, 1, NULL, 0, NULL), "is one of the inputs");
  gemcut_plan_destroy(plan);
  free(y);
}

static void scalars_generators_and_indices_are_read_at_each_run(void) {
  _Alignas(16) float x[8] = {1, 2}, y[8];
  _Alignas(16) int64_t position = 2;
  gemcut_tensor vector = {x, {1, 0}, 1, F32, (int64_t[]){2}, NULL, 0}, out;
  gemcut_value args[] = {of_tensor(&vector), of_float(2), of_int(0)};
  gemcut_plan* plan;
  OK(gemcut_plan_create(op("mul"), cpu, args, 2, &vector, 1, &plan));
  OK(gemcut_plan_run(plan, args, 2, &vector, 1, NULL, 0, NULL));
  args[1] = of_float(5);
  OK(gemcut_plan_run(plan, args, 2, &vector, 1, NULL, 0, NULL));
  EXPECT(x[0] == 10 && x[1] == 20);
  gemcut_plan_destroy(plan);

  gemcut_tensor index = {&position, {1, 0}, 1, I64, (int64_t[]){1}, NULL, 0};
  args[1] = of_int(0), args[2] = of_tensor(&index);
  OK(gemcut_plan_create(op("index_select"), cpu, args, 3, NULL, 0, &plan));
  OK(gemcut_plan_output(plan, 0, &out, NULL));
  out.data = y;
  INVALID(gemcut_plan_run_and_wait(plan, args, 3, &out, 1, NULL, 0, NULL), "the index 2, which is out of range");
  position = 1;
  OK(gemcut_plan_run_and_wait(plan, args, 3, &out, 1, NULL, 0, NULL));
  EXPECT(y[0] == 20);
  gemcut_plan_destroy(plan);

  // Two draws of four are one draw of eight.
  int64_t size;
  args[0] = (gemcut_value){GEMCUT_VALUE_INTS, {.ints = {&size, 1}}};
  args[2] = (gemcut_value){GEMCUT_VALUE_DTYPE, {.dtype = F32}};
  for (size = 4; size <= 8; size += 4) {
    args[1] = (gemcut_value){GEMCUT_VALUE_GENERATOR, {.generator = {7, 0}}};
    OK(gemcut_plan_create(op("randn"), cpu, args, 3, NULL, 0, &plan));
    OK(gemcut_plan_output(plan, 0, &out, NULL));
    for (int64_t done = 0; done < 8; done += size) {
      out.data = (size == 4 ? x : y) + done;
      OK(gemcut_plan_run(plan, args, 3, &out, 1, NULL, 0, NULL));
      args[1].as.generator.offset += gemcut_plan_counters(plan);
    }
    gemcut_plan_destroy(plan);
  }
  EXPECT(!memcmp(x, y, sizeof x) && x[0] != x[4]);
}

int main(void) {
  void* data;
  EXPECT(!*gemcut_last_error());
  OK(gemcut_find_device("cpu", &cpu));
  listings();
  a_run_is_held_to_its_plan();
  a_call_is_planned_before_its_memory_exists();
  scalars_generators_and_indices_are_read_at_each_run();
  FAILS(gemcut_alloc(cpu, SIZE_MAX, &data), GEMCUT_OUT_OF_MEMORY, "out of memory");
  INVALID(gemcut_upload(cpu, NULL, &data, 1, NULL), "`to`");
  OK(gemcut_synchronize(cpu, NULL));
  puts("done");
  return 0;
}
