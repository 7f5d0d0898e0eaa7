// Gemcut's C API. Generated from hosts/c/src; do not edit.
//
// - A later release only adds functions and constants. No struct here changes.
// - Any thread may call any function at any time. None aborts or unwinds.
// - After a failure, gemcut_last_error says why, and no result has been stored.
// - Text is UTF-8 and ends with NUL. Devices, ops and the text that describes them last as long as the process.
// - A pointer that you pass need only be valid until the function returns, tensors' data aside.

#ifndef GEMCUT_H
#define GEMCUT_H

#include <stddef.h>
#include <stdint.h>

// DLPack's tensor. Include dlpack.h before this file to use its types; else these have the same layout and fields.
#if defined(DLPACK_MAJOR_VERSION) || defined(DLPACK_VERSION)
typedef DLDevice gemcut_place;
typedef DLDataType gemcut_dtype;
typedef DLTensor gemcut_tensor;
#else
// The type is 1 for the host's memory, 2 for CUDA's, 10 for ROCm's, and 12 for a plugin's own.
typedef struct gemcut_place {
  int32_t device_type;
  int32_t device_id;
} gemcut_place;

// The code is 0 for signed, 1 for unsigned, 2 for float, 4 for bfloat and 6 for bool. There is one lane.
typedef struct gemcut_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} gemcut_dtype;

typedef struct gemcut_tensor {
  void *data;
  gemcut_place device;
  int32_t ndim;
  gemcut_dtype dtype;
  int64_t *shape;
  // In elements, or NULL for row-major.
  int64_t *strides;
  uint64_t byte_offset;
} gemcut_tensor;
#endif

// For `knn`'s `metric`: the p-norm distance, which is the default.
#define GEMCUT_METRIC_MINKOWSKI 0

// 1 less the cosine of the angle.
#define GEMCUT_METRIC_COSINE 1

// The inner product, largest first.
#define GEMCUT_METRIC_INNER_PRODUCT 2

// Left out, so that its default applies.
#define GEMCUT_VALUE_NONE 0

// `as.tensor`.
#define GEMCUT_VALUE_TENSOR 1

// `as.integer`.
#define GEMCUT_VALUE_INT 2

// `as.real`.
#define GEMCUT_VALUE_FLOAT 3

// `as.integer`, which is true unless it is 0.
#define GEMCUT_VALUE_BOOL 4

// `as.ints`.
#define GEMCUT_VALUE_INTS 5

// `as.dtype`.
#define GEMCUT_VALUE_DTYPE 6

// `as.generator`.
#define GEMCUT_VALUE_GENERATOR 7

// A backend and an ordinal, such as "nvidia:0".
typedef struct gemcut_device gemcut_device;

// An op. Look it up once.
typedef struct gemcut_op gemcut_op;

// How one call runs. It holds no data pointer and never changes, so threads may share it.
typedef struct gemcut_plan gemcut_plan;

// GEMCUT_OK, or the kind of failure. A later release may add kinds.
typedef int32_t gemcut_status;

// A list of integers, such as a size. Any list may have 2^20 items.
typedef struct gemcut_ints {
  const int64_t *items;
  size_t count;
} gemcut_ints;

// A place in the Philox4x32-10 random stream. After a run, add gemcut_plan_counters to `offset`.
typedef struct gemcut_generator {
  uint64_t seed;
  uint64_t offset;
} gemcut_generator;

// What a gemcut_value holds.
typedef union gemcut_payload {
  const gemcut_tensor *tensor;
  int64_t integer;
  double real;
  struct gemcut_ints ints;
  gemcut_dtype dtype;
  struct gemcut_generator generator;
} gemcut_payload;

// One argument of an op. A list of tensors comes last, as one value for each.
typedef struct gemcut_value {
  // One of GEMCUT_VALUE_*, which says which field of `as` is set.
  uint32_t kind;
  union gemcut_payload as;
} gemcut_value;

// It worked.
#define GEMCUT_OK 0

// The call is valid, but this device cannot run it.
#define GEMCUT_UNSUPPORTED 1

// The device or the host has too little memory.
#define GEMCUT_OUT_OF_MEMORY 2

// The device or its driver failed.
#define GEMCUT_DEVICE_ERROR 3

// A kernel did not compile, or there is no compiler.
#define GEMCUT_COMPILE_ERROR 4

// A wrong pointer, shape, dtype, index or value.
#define GEMCUT_INVALID_ARGUMENT 5

// A heuristics file is unreadable or has a mistake.
#define GEMCUT_HEURISTICS_ERROR 6

// No op or device has that name.
#define GEMCUT_NOT_FOUND 7

// A plugin could not be loaded.
#define GEMCUT_PLUGIN_ERROR 8

// A bug in Gemcut.
#define GEMCUT_INTERNAL_ERROR 9

// The device failed for good: nothing more will run on it in this process.
#define GEMCUT_DEVICE_LOST 10

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Loads a plugin, which is trusted code. `backend` receives its name, and may be NULL.
gemcut_status gemcut_load_plugin(const char *file, const char **backend);

// Adds a heuristics file to the user's layer.
gemcut_status gemcut_load_heuristics(const char *file);

// Stores the number of devices in `count`, and the first `capacity` of them in `devices`.
gemcut_status gemcut_devices(const struct gemcut_device **devices, size_t capacity, size_t *count);

// The device called `name`. For NULL it is GEMCUT_DEVICE's, else the first real accelerator, else "cpu".
gemcut_status gemcut_find_device(const char *name, const struct gemcut_device **device);

// Its name, such as "nvidia:0". Like each function that only describes, it gives NULL or 0 for a NULL handle.
const char *gemcut_device_name(const struct gemcut_device *device);

// Its model, for people.
const char *gemcut_device_model(const struct gemcut_device *device);

// Whether it is a simulation.
int32_t gemcut_device_is_simulated(const struct gemcut_device *device);

// What the `device` field of its tensors holds.
gemcut_place gemcut_device_place(const struct gemcut_device *device);

// Memory on `device`, aligned to 16 bytes, for a program with no allocator of its own. For 0 bytes it is NULL.
gemcut_status gemcut_alloc(const struct gemcut_device *device, size_t bytes, void **data);

// Frees what gemcut_alloc gave for these `bytes`, once no work that uses it is pending. `data` may be NULL.
gemcut_status gemcut_free(const struct gemcut_device *device, void *data, size_t bytes);

// Copies from the host to `device`, in stream order. `from` is free for other use on return.
gemcut_status gemcut_upload(const struct gemcut_device *device, void *to, const void *from, size_t bytes, void *stream);

// Copies from `device` to the host, after the stream's earlier work. `to` is filled on return.
gemcut_status gemcut_download(const struct gemcut_device *device,
                              void *to,
                              const void *from,
                              size_t bytes,
                              void *stream);

// Waits for the stream's work, and reports any failure in it, such as a bad index.
gemcut_status gemcut_synchronize(const struct gemcut_device *device, void *stream);

// Stores the number of ops in `count`, and the first `capacity` of them, by name, in `ops`.
gemcut_status gemcut_ops(const struct gemcut_op **ops, size_t capacity, size_t *count);

// The op called `name`.
gemcut_status gemcut_find_op(const char *name, const struct gemcut_op **op);

// Its name.
const char *gemcut_op_name(const struct gemcut_op *op);

// What it does, in a line.
const char *gemcut_op_summary(const struct gemcut_op *op);

// The name of its argument at `position`, or NULL past the last.
const char *gemcut_op_arg_name(const struct gemcut_op *op, size_t position);

// The kinds of value that a call may have at `position`, as bits such as `1 << GEMCUT_VALUE_TENSOR`. The bit of
// GEMCUT_VALUE_NONE marks an optional one. Past the last argument it is 0, unless that is a list of tensors.
uint32_t gemcut_op_arg_kinds(const struct gemcut_op *op, size_t position);

// The name of its output at `position`, or NULL past the last.
const char *gemcut_op_output_name(const struct gemcut_op *op, size_t position);

// Checks a call and compiles what it needs, reading no tensor's data. Plans are cached, so a repeat is cheap.
//
// `args` are in the op's order, and those left off the end take their defaults. With no `outputs`, the plan lays them
// out itself. Else they are all of the op's outputs, with the right shapes and dtypes and any strides.
// The addresses say how aligned each run's tensors will be, and whether it may work in place. A tensor whose `data` is
// NULL stands for memory of its own that is aligned to 16 bytes.
//
// On a device whose memory DLPack has no type for, the tensors may all be in host memory instead. Each run then copies
// them there and back, and waits.
gemcut_status gemcut_plan_create(const struct gemcut_op *op,
                                 const struct gemcut_device *device,
                                 const struct gemcut_value *args,
                                 size_t arg_count,
                                 const gemcut_tensor *outputs,
                                 size_t output_count,
                                 struct gemcut_plan **plan);

// Frees a plan, which may be NULL. Work that it has queued goes on.
void gemcut_plan_destroy(struct gemcut_plan *plan);

// Describes the output at `position`. Its shape and strides are read-only, and last as long as the plan. Its `data` is
// NULL: set it to memory of the size that `bytes` receives, aligned to 16 bytes. `bytes` may be NULL.
gemcut_status gemcut_plan_output(const struct gemcut_plan *plan, size_t position, gemcut_tensor *output, size_t *bytes);

// The bytes of scratch memory that a run needs on the device, aligned to 16 bytes and apart from every tensor.
size_t gemcut_plan_workspace(const struct gemcut_plan *plan);

// How far a generator's offset must advance after each run.
uint64_t gemcut_plan_counters(const struct gemcut_plan *plan);

// The name of the override that took the call, or "portable".
const char *gemcut_plan_implementation(const struct gemcut_plan *plan);

// Queues the call on `stream`. It allocates no device memory and does not wait, so a graph can capture it.
//
// It is an error for `args` and `outputs` to differ from the planned ones in more than addresses, generator states and
// run-time scalars, or to be less aligned. Their data and the workspace must be valid until the work is done.
// `stream` is a CUstream, a hipStream_t or a plugin's own, or NULL for the default, as it must be on "cpu".
// An index that is out of range touches no memory. On a GPU it traps, and so fails the stream; on a device that cannot
// trap it fails the next gemcut_synchronize or gemcut_download, and the first run that checks indices allocates and waits.
gemcut_status gemcut_plan_run(const struct gemcut_plan *plan,
                              const struct gemcut_value *args,
                              size_t arg_count,
                              const gemcut_tensor *outputs,
                              size_t output_count,
                              void *workspace,
                              size_t workspace_bytes,
                              void *stream);

// Like gemcut_plan_run, but it waits. An index that is out of range is an error, and leaves the device usable.
gemcut_status gemcut_plan_run_and_wait(const struct gemcut_plan *plan,
                                       const struct gemcut_value *args,
                                       size_t arg_count,
                                       const gemcut_tensor *outputs,
                                       size_t output_count,
                                       void *workspace,
                                       size_t workspace_bytes,
                                       void *stream);

// The message of this thread's latest failure, or "". It is valid until the thread's next failure.
const char *gemcut_last_error(void);

// The library's version, such as "0.1.0".
const char *gemcut_version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* GEMCUT_H */
