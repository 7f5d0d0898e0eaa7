// Gemcut's plugin ABI. Generated from core/abi/src; do not edit.
//
// - Major versions must match. A minor version only appends: to a struct that starts with `size`, or to a set of
//   constants. Set `size` to sizeof the struct, and read no field that lies past the `size` that you are given.
//   A struct that is marked as frozen has no `size`, and never changes.
// - A list (a pointer to pointers) ends with NULL, and may itself be NULL when it is empty.
// - An op's arguments and meaning never change once it is released; a variant of it is a new op.
// - Text is UTF-8 and ends with NUL.
// - A pointer that is passed to a function is valid until that function returns. Whoever allocates frees.
// - Any thread may call any slot at any time. No exception, panic or longjmp may leave a slot.

#ifndef GEMCUT_PLUGIN_H
#define GEMCUT_PLUGIN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
#define GEMCUT_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define GEMCUT_EXPORT __attribute__((visibility("default")))
#endif

struct GemcutHost;
struct GemcutSink;
struct GemcutPlugin;
GEMCUT_EXPORT const struct GemcutPlugin *gemcut_plugin(const struct GemcutHost *host, const struct GemcutSink *error);

// Writes `message` to `sink` and gives `status`, as in: return GEMCUT_FAIL(error, GEMCUT_UNSUPPORTED, "too wide");
#define GEMCUT_FAIL(sink, status, message) ((sink)->write((sink)->context, (message), strlen(message)), (status))

// A host loads a plugin only if their major versions match.
#define GEMCUT_ABI_MAJOR 1

// A minor version only appends.
#define GEMCUT_ABI_MINOR 4

// The version of the C++ prelude that kernels are written against. A later one only adds.
#define GEMCUT_PRELUDE_VERSION 2

#define GEMCUT_F64 0

#define GEMCUT_F32 1

#define GEMCUT_F16 2

#define GEMCUT_BF16 3

#define GEMCUT_I64 4

#define GEMCUT_I32 5

#define GEMCUT_I16 6

#define GEMCUT_I8 7

#define GEMCUT_U8 8

#define GEMCUT_BOOL 9

// The device can compile, load and launch the host's portable kernels.
#define GEMCUT_RUNS_PORTABLE_KERNELS 1

// Ordinary host memory is valid on the device, and work on the default stream has finished when its call returns.
#define GEMCUT_SHARES_HOST_MEMORY 2

// The device is never chosen unasked, and its times mean nothing.
#define GEMCUT_SIMULATED 4

// Since 1.3. A kernel can stop with `gc_trap` and so fail its stream. If not, a bad index is recorded in memory.
#define GEMCUT_CAN_TRAP 8

// Since 1.4. The device is the host's own processor behind another runtime, and is never chosen unasked.
#define GEMCUT_IS_CPU 16

#define GEMCUT_HOST_TO_DEVICE 0

#define GEMCUT_DEVICE_TO_HOST 1

#define GEMCUT_WITHIN_DEVICE 2

#define GEMCUT_ARG_TENSOR 0

#define GEMCUT_ARG_INT 1

#define GEMCUT_ARG_FLOAT 2

#define GEMCUT_ARG_INTS 3

#define GEMCUT_ARG_DTYPE 4

// A scalar or a generator, whose value is in the GemcutOperand of each run.
#define GEMCUT_ARG_RUN_TIME 5

// Since 1.1. A number, read at run time, where a tensor could be; `dtype` is bool, i64 or f64.
#define GEMCUT_ARG_NUMBER 6

// Since 1.1. An optional argument that was left out.
#define GEMCUT_ARG_NONE 7

// Since 1.2, in a GemcutOpArg. True if `integer` is not 0.
#define GEMCUT_ARG_BOOL 8

// Since 1.2, in a GemcutOpArg. The planned call's own argument numbered `integer`.
#define GEMCUT_ARG_FORWARD 9

// Since 1.2, in a GemcutOpArg. `integer`, and `step` more in each iteration of the loop at `depth`.
#define GEMCUT_ARG_COUNTER 10

// The address of the argument numbered `index`.
#define GEMCUT_PATCH_INPUT 0

// The address of the output numbered `index`.
#define GEMCUT_PATCH_OUTPUT 1

// The address `index` bytes into the workspace.
#define GEMCUT_PATCH_WORKSPACE 2

// The scalar argument numbered `index`, as `dtype`.
#define GEMCUT_PATCH_SCALAR 3

// The generator argument numbered `index`, as a GemcutGenerator.
#define GEMCUT_PATCH_GENERATOR 4

// Since 1.1. The address of the prelude's `Fault`, for `gc_check_index`.
#define GEMCUT_PATCH_FAULT 5

// Since 1.2. The iteration of the open loop that has `index` loops around it, counted from 0, as a uint64_t.
#define GEMCUT_PATCH_ITERATION 6

// How deeply a planner's loops may nest.
#define GEMCUT_MAX_LOOPS 3

// Since 1.4. The argument `expression` of the op `evaluate` has so many integers for each node: its instruction, its
// dtype, and a, b and c, which number earlier nodes unless the instruction says otherwise. The last node is the result.
#define GEMCUT_NODE_LENGTH 5

// The operand numbered a, converted to the dtype.
#define GEMCUT_NODE_OPERAND 0

// The number a, converted to the dtype. For a float dtype, a holds the bits of a double.
#define GEMCUT_NODE_CONSTANT 1

// Node a, converted to the dtype as by the op `clone`.
#define GEMCUT_NODE_CAST 2

// Node b if the bool node a is true, and else node c. It keeps their bits.
#define GEMCUT_NODE_SELECT 3

// These three compare two nodes of f64, f32 or i64, and give a bool.
#define GEMCUT_NODE_EQUAL 4

#define GEMCUT_NODE_LESS 5

#define GEMCUT_NODE_LESS_EQUAL 6

// The rest take nodes of their own dtype. These three are for bool and i64.
#define GEMCUT_NODE_AND 7

#define GEMCUT_NODE_OR 8

#define GEMCUT_NODE_XOR 9

// These six are for f64, f32 and i64. Integers wrap, a quotient is truncated, and dividing by zero gives 0.
#define GEMCUT_NODE_ADD 10

#define GEMCUT_NODE_SUBTRACT 11

#define GEMCUT_NODE_MULTIPLY 12

#define GEMCUT_NODE_DIVIDE 13

#define GEMCUT_NODE_FMOD 14

#define GEMCUT_NODE_NEGATE 15

// For the same types. An integer to a negative power is 0, unless it is 1 or -1.
#define GEMCUT_NODE_POW 16

// These three are for i64. A shift by a negative count, or by 64 or more, moves every bit out.
#define GEMCUT_NODE_SHIFT_LEFT 17

#define GEMCUT_NODE_SHIFT_RIGHT 18

#define GEMCUT_NODE_GCD 19

// The rest are for f64 and f32. From here to LGAMMA they are as in C.
#define GEMCUT_NODE_FMA 20

#define GEMCUT_NODE_COPYSIGN 21

#define GEMCUT_NODE_HYPOT 22

#define GEMCUT_NODE_ATAN2 23

#define GEMCUT_NODE_ABS 24

#define GEMCUT_NODE_SQRT 25

#define GEMCUT_NODE_FLOOR 26

#define GEMCUT_NODE_CEIL 27

#define GEMCUT_NODE_TRUNC 28

#define GEMCUT_NODE_RINT 29

#define GEMCUT_NODE_EXP 30

#define GEMCUT_NODE_EXP2 31

#define GEMCUT_NODE_EXPM1 32

#define GEMCUT_NODE_LOG 33

#define GEMCUT_NODE_LOG2 34

#define GEMCUT_NODE_LOG10 35

#define GEMCUT_NODE_LOG1P 36

#define GEMCUT_NODE_SIN 37

#define GEMCUT_NODE_COS 38

#define GEMCUT_NODE_TAN 39

#define GEMCUT_NODE_ASIN 40

#define GEMCUT_NODE_ACOS 41

#define GEMCUT_NODE_ATAN 42

#define GEMCUT_NODE_SINH 43

#define GEMCUT_NODE_COSH 44

#define GEMCUT_NODE_TANH 45

#define GEMCUT_NODE_ASINH 46

#define GEMCUT_NODE_ACOSH 47

#define GEMCUT_NODE_ATANH 48

#define GEMCUT_NODE_ERF 49

#define GEMCUT_NODE_ERFC 50

#define GEMCUT_NODE_LGAMMA 51

// Only the special functions use the last five, so a chip loses little by declining them.
#define GEMCUT_NODE_DIGAMMA 52

// Hurwitz's.
#define GEMCUT_NODE_ZETA 53

// exp(a * a) * erfc(a).
#define GEMCUT_NODE_ERFCX 54

// Of a, where b is 1 - |a| to full precision.
#define GEMCUT_NODE_ERF_INVERSE 55

// exp(-|b|) times the modified Bessel function of b, of the order a, which is 0 or 1.
#define GEMCUT_NODE_SCALED_BESSEL_I 56

// Any status but GEMCUT_OK comes with a message in the `error` sink. An unknown one counts as GEMCUT_DEVICE_ERROR.
typedef int32_t GemcutStatus;

// A device's capabilities.
typedef struct GemcutDevice {
  size_t size;
  // The model, for people.
  const char *name;
  // What `compile` targets and heuristics files select.
  const char *architecture;
  // Bit `1 << GEMCUT_F32`, and so on, for each dtype that it claims.
  uint64_t dtypes;
  // GEMCUT_RUNS_PORTABLE_KERNELS, GEMCUT_SHARES_HOST_MEMORY, GEMCUT_SIMULATED, GEMCUT_CAN_TRAP and GEMCUT_IS_CPU.
  uint64_t flags;
  // In bytes.
  size_t memory;
  // Multiprocessors, clusters, tiles or cores. At least 1.
  size_t units;
  // The threads that run in lockstep: a power of two.
  size_t warp_size;
  // The most threads in a block. At least 1; the portable kernels need 256.
  size_t max_threads;
  // The most blocks in a launch. At least 1.
  size_t max_blocks;
  // The bytes of shared memory that a block may use; the portable kernels need 48 KiB.
  size_t shared_memory;
  // Since 1.3. The most bytes in one allocation, or 0 for no limit.
  size_t max_allocation;
  // Since 1.3. What `alloc` aligns to: a power of two from 16 to 65536, or 0 for 16.
  size_t alignment;
  // Since 1.3. The most bytes in a kernel's parameters, or 0 for 4096. The portable kernels need 1024.
  size_t max_param_bytes;
  // Since 1.3. The DLDeviceType of its memory, or 0 if DLPack has none.
  int64_t dlpack_type;
  // Since 1.3. The dispatch key, such as "CUDA", of a framework's own tensors whose memory and streams are valid on
  // it, or NULL.
  const char *dispatch_key;
  // Since 1.3. The most that a launch may ask for as `dynamic_shared_memory`, or 0 if the driver has none to give.
  size_t dynamic_shared_memory;
} GemcutDevice;

// Takes text or bytes of any length, which it copies; several writes are joined. Frozen.
typedef struct GemcutSink {
  void *context;
  void (*write)(void *context, const void *data, size_t size);
} GemcutSink;

// The memory that a kernel may touch through one pointer among its parameters. Frozen.
typedef struct GemcutSpan {
  // Where the pointer is, in bytes from the start of the parameters.
  uint32_t at;
  // Non-zero if the kernel may write.
  uint32_t writable;
  // The first byte, counted from the pointer.
  int64_t start;
  // Just past the last byte, counted from the pointer.
  int64_t end;
} GemcutSpan;

// One launch of a one-dimensional grid.
typedef struct GemcutLaunch {
  size_t size;
  // From `load`.
  uint64_t kernel;
  uint32_t blocks;
  uint32_t threads;
  // The kernel's one argument, aligned to 8 bytes.
  const void *params;
  size_t params_size;
  // The memory that it may touch, for a runtime that must be told, as OpenCL must. Others can ignore them.
  const struct GemcutSpan *spans;
  size_t span_count;
  void *stream;
  // Since 1.3. The bytes of the kernel's `extern __shared__` array, aligned to 1024.
  size_t dynamic_shared_memory;
} GemcutLaunch;

// Since 1.3. A driver's streams and events. No slot may be NULL.
//
// Streams are ordered only by events: not even the default stream waits for another. These events can be recorded many
// times, and are never mixed with those of the driver's `record`. A query does not wait, but asking again and again
// sets `*done` to non-zero in the end.
typedef struct GemcutStreams {
  size_t size;
  // The new stream is not NULL.
  GemcutStatus (*create_stream)(void *context, size_t device, void **stream, const struct GemcutSink *error);
  // The stream has no work pending.
  GemcutStatus (*destroy_stream)(void *context, size_t device, void *stream, const struct GemcutSink *error);
  // Whether all of the stream's work is done.
  GemcutStatus (*query_stream)(void *context,
                               size_t device,
                               void *stream,
                               uint32_t *done,
                               const struct GemcutSink *error);
  // The event counts as reached until it is recorded. It has to keep the time only if `timed` is not 0.
  GemcutStatus (*create_event)(void *context,
                               size_t device,
                               uint32_t timed,
                               uint64_t *event,
                               const struct GemcutSink *error);
  // Releases the event without waiting. Streams that wait for it still do.
  GemcutStatus (*destroy_event)(void *context, size_t device, uint64_t event, const struct GemcutSink *error);
  // Moves the event to the present end of the stream.
  GemcutStatus (*record_event)(void *context,
                               size_t device,
                               uint64_t event,
                               void *stream,
                               const struct GemcutSink *error);
  // Has the stream's later work wait for the point where the event, of the device `owner`, is at present. For another
  // device's event the answer may be GEMCUT_UNSUPPORTED, and the host then waits instead.
  GemcutStatus (*wait_event)(void *context,
                             size_t device,
                             void *stream,
                             size_t owner,
                             uint64_t event,
                             const struct GemcutSink *error);
  // Whether the event has been reached.
  GemcutStatus (*query_event)(void *context,
                              size_t device,
                              uint64_t event,
                              uint32_t *done,
                              const struct GemcutSink *error);
  // Waits until the event has been reached.
  GemcutStatus (*synchronize_event)(void *context, size_t device, uint64_t event, const struct GemcutSink *error);
  // Both are timed events that have been recorded and reached.
  GemcutStatus (*seconds_between)(void *context,
                                  size_t device,
                                  uint64_t start,
                                  uint64_t end,
                                  double *seconds,
                                  const struct GemcutSink *error);
} GemcutStreams;

// Since 1.4. A driver's device graphs, which record a stream's work once and replay it with one call. No slot may be NULL.
//
// They need streams, and overrides that do all of their work on the stream that they are given. No two threads use one
// graph at once.
typedef struct GemcutGraphs {
  size_t size;
  // Sets `*capturing` to non-zero if the stream is being captured, by Gemcut or by its host.
  GemcutStatus (*is_capturing)(void *context,
                               size_t device,
                               void *stream,
                               uint32_t *capturing,
                               const struct GemcutSink *error);
  // From here on the work of `stream`, which is from `create_stream`, is recorded and does not run.
  GemcutStatus (*begin_capture)(void *context, size_t device, void *stream, const struct GemcutSink *error);
  // Ends the capture, even if it fails.
  GemcutStatus (*end_capture)(void *context,
                              size_t device,
                              void *stream,
                              uint64_t *graph,
                              const struct GemcutSink *error);
  // Queues the graph's work on any stream of the device.
  GemcutStatus (*launch_graph)(void *context,
                               size_t device,
                               uint64_t graph,
                               void *stream,
                               const struct GemcutSink *error);
  // Launches of it that are pending still run.
  GemcutStatus (*destroy_graph)(void *context, size_t device, uint64_t graph, const struct GemcutSink *error);
} GemcutGraphs;

// A vendor's access to its devices. `context` is the plugin's, and `device` an ordinal. A stream is the vendor's own
// handle, which the host framework lends or `create_stream` gave, or NULL for the default stream.
typedef struct GemcutDriver {
  size_t size;
  // Sets `*devices` to a list that lives for ever. With no device, an error that gives the remedy is the most useful.
  GemcutStatus (*devices)(void *context, const struct GemcutDevice *const **devices, const struct GemcutSink *error);
  // `bytes` is not 0. The memory is aligned to the device's `alignment`.
  GemcutStatus (*alloc)(void *context, size_t device, size_t bytes, void **data, const struct GemcutSink *error);
  GemcutStatus (*free)(void *context, size_t device, void *data, size_t bytes, const struct GemcutSink *error);
  // Copies in stream order. Host memory is free for other use on return.
  GemcutStatus (*copy)(void *context,
                       size_t device,
                       uint32_t direction,
                       void *to,
                       const void *from,
                       size_t bytes,
                       void *stream,
                       const struct GemcutSink *error);
  // Waits for the stream's work, and reports any failure in it.
  GemcutStatus (*synchronize)(void *context, size_t device, void *stream, const struct GemcutSink *error);
  // Marks the present end of the stream. Leave this and `elapsed` NULL to be timed by the host's clock.
  GemcutStatus (*record)(void *context, size_t device, void *stream, uint64_t *event, const struct GemcutSink *error);
  // Waits for `end`, releases both events, and gives the seconds between them.
  GemcutStatus (*elapsed)(void *context,
                          size_t device,
                          uint64_t start,
                          uint64_t end,
                          double *seconds,
                          const struct GemcutSink *error);
  // Names the compiler, its version and its options; cached binaries are keyed on it. A device with no C++
  // compiler leaves this and the next three NULL.
  GemcutStatus (*compiler)(void *context, const struct GemcutSink *identity, const struct GemcutSink *error);
  // Compiles a whole source file. It needs no device.
  GemcutStatus (*compile)(void *context,
                          const char *architecture,
                          const char *source,
                          const struct GemcutSink *binary,
                          const struct GemcutSink *error);
  // Loads the kernel called `entry`. It is never unloaded.
  GemcutStatus (*load)(void *context,
                       size_t device,
                       const void *binary,
                       size_t size,
                       const char *entry,
                       uint64_t *kernel,
                       const struct GemcutSink *error);
  // Queues a kernel, without allocating device memory or waiting.
  GemcutStatus (*launch)(void *context, size_t device, const struct GemcutLaunch *launch, const struct GemcutSink *error);
  // Since 1.3, as are the rest, and each may be NULL. Queues a copy whose host side is from `alloc_pinned`, and may
  // return before it is done.
  GemcutStatus (*copy_async)(void *context,
                             size_t device,
                             uint32_t direction,
                             void *to,
                             const void *from,
                             size_t bytes,
                             void *stream,
                             const struct GemcutSink *error);
  // Queues a copy from the device `source`. After GEMCUT_UNSUPPORTED, the host copies through its own memory.
  GemcutStatus (*copy_peer)(void *context,
                            size_t device,
                            void *to,
                            size_t source,
                            const void *from,
                            size_t bytes,
                            void *stream,
                            const struct GemcutSink *error);
  // Sets each of `bytes` bytes to `value`, in stream order.
  GemcutStatus (*set_memory)(void *context,
                             size_t device,
                             void *to,
                             uint8_t value,
                             size_t bytes,
                             void *stream,
                             const struct GemcutSink *error);
  // Host memory, aligned to 16 bytes or more, for `copy_async` on any of the driver's devices. `bytes` is not 0. Fill
  // both this and `free_pinned`, or neither.
  GemcutStatus (*alloc_pinned)(void *context, size_t device, size_t bytes, void **data, const struct GemcutSink *error);
  GemcutStatus (*free_pinned)(void *context, size_t device, void *data, size_t bytes, const struct GemcutSink *error);
  // The bytes of the device's memory that nothing has allocated, or GEMCUT_UNSUPPORTED.
  GemcutStatus (*free_memory)(void *context, size_t device, size_t *bytes, const struct GemcutSink *error);
  // Without it, a device has one stream.
  const struct GemcutStreams *streams;
  // Since 1.4. Takes the place of `compile`, for a compiler that must know the kernel's name or its block size.
  GemcutStatus (*compile_entry)(void *context,
                                const char *architecture,
                                const char *source,
                                const char *entry,
                                size_t threads,
                                const struct GemcutSink *binary,
                                const struct GemcutSink *error);
  // Since 1.4. Without it, a compiled model is replayed by a loop of launches.
  const struct GemcutGraphs *graphs;
} GemcutDriver;

// One speed choice of a kernel, with every value with which the kernel is correct.
typedef struct GemcutParam {
  size_t size;
  const char *name;
  const int64_t *legal;
  size_t legal_count;
} GemcutParam;

// A kernel of the plugin's own, as heuristics files see it. Start its name with the backend's.
typedef struct GemcutKernelSpec {
  size_t size;
  const char *name;
  const char *family;
  const char *const *inputs;
  const struct GemcutParam *const *params;
} GemcutKernelSpec;

// A heuristics file.
typedef struct GemcutHeuristics {
  size_t size;
  // The name that errors and `gemcut explain` show.
  const char *file;
  const char *yaml;
} GemcutHeuristics;

// A checked tensor, without its data.
typedef struct GemcutLayout {
  size_t size;
  uint32_t dtype;
  // The largest power of two, up to 16, that divides the first element's address.
  uint32_t alignment;
  // At most 64.
  size_t rank;
  const size_t *shape;
  // In elements. They may be zero or negative.
  const ptrdiff_t *strides;
} GemcutLayout;

// One argument. `kind` is a GEMCUT_ARG_ value, and says which field holds it. Decline a kind that you do not know.
typedef struct GemcutArg {
  size_t size;
  uint32_t kind;
  uint32_t dtype;
  const struct GemcutLayout *tensor;
  int64_t integer;
  double real;
  const int64_t *integers;
  size_t integer_count;
} GemcutArg;

// A fact about a call, for the heuristics. Frozen.
typedef struct GemcutInput {
  const char *name;
  size_t value;
} GemcutInput;

// A place in a kernel's parameters that is filled at each run. `kind` is a GEMCUT_PATCH_ value. Frozen.
typedef struct GemcutPatch {
  uint32_t at;
  uint32_t kind;
  uint32_t dtype;
  size_t index;
} GemcutPatch;

// A step of a plan that launches a kernel of the plugin's own, which the host compiles and caches.
typedef struct GemcutKernel {
  size_t size;
  const char *entry;
  // It follows the primitives and the prelude, and defines `struct Params`.
  const char *source;
  // At most 4096 bytes. The host writes the number of each launch's first block over the first 8.
  const void *params;
  size_t params_size;
  const struct GemcutPatch *patches;
  size_t patch_count;
  const struct GemcutSpan *spans;
  size_t span_count;
  size_t blocks;
  size_t threads;
  // Since 1.2. The most bytes of shared memory that a block takes, or 0 to leave that unchecked.
  size_t shared_memory;
  // Since 1.3. What each launch passes on to the driver.
  size_t dynamic_shared_memory;
} GemcutKernel;

// A place in the random stream. If `seed_address` is not 0, the seed is read from that device address when the
// kernel runs, and the number at `offset_address` is added to `offset`. Frozen.
typedef struct GemcutGenerator {
  uint64_t seed;
  uint64_t offset;
  uint64_t seed_address;
  uint64_t offset_address;
} GemcutGenerator;

// The run-time part of one argument. Frozen.
typedef struct GemcutOperand {
  // A tensor's element whose indices are all zero.
  void *data;
  // A scalar, both ways.
  int64_t integer;
  double real;
  // Non-zero if the scalar was given as a float.
  uint64_t is_real;
  struct GemcutGenerator generator;
} GemcutOperand;

// One run of a plan.
typedef struct GemcutRun {
  size_t size;
  const struct GemcutOperand *operands;
  size_t operand_count;
  void *const *outputs;
  size_t output_count;
  void *workspace;
  void *stream;
  size_t device;
  // Since 1.4. Where on the device an op that takes indices records one that is out of range, as three int64_t: one
  // more than the argument's position, the index and the size. If it is NULL, fail the step or trap instead.
  void *fault;
} GemcutRun;

// A step of a plan that the plugin runs itself. Several threads may run it at once.
typedef struct GemcutStep {
  size_t size;
  void *state;
  GemcutStatus (*run)(void *state, const struct GemcutRun *run, const struct GemcutSink *error);
  // Called once, on any thread, when the plan is dropped. It may be NULL.
  void (*release)(void *state);
} GemcutStep;

// Since 1.2. All or part of an argument, of an output or of the workspace.
typedef struct GemcutTensorRef {
  size_t size;
  // GEMCUT_PATCH_INPUT, GEMCUT_PATCH_OUTPUT or GEMCUT_PATCH_WORKSPACE, with `index` as in a patch.
  uint32_t kind;
  size_t index;
  // For the workspace, the size of the part that starts at `index`.
  size_t bytes;
  // The bytes from there to the first element.
  ptrdiff_t offset;
  // The bytes that it moves in each iteration of each open loop, outermost first.
  ptrdiff_t steps[GEMCUT_MAX_LOOPS];
  // The host works out the alignment.
  const struct GemcutLayout *layout;
} GemcutTensorRef;

// Since 1.2. One argument of an op that a plugin calls. `kind` is a GEMCUT_ARG_ value, but not RUN_TIME or NUMBER.
typedef struct GemcutOpArg {
  size_t size;
  uint32_t kind;
  uint32_t dtype;
  const struct GemcutTensorRef *tensor;
  int64_t integer;
  double real;
  const int64_t *integers;
  size_t integer_count;
  size_t depth;
  int64_t step;
} GemcutOpArg;

// Since 1.2. Is shown each output of an op that a plugin calls, in order. Frozen.
typedef struct GemcutTensorSink {
  void *context;
  void (*take)(void *context, const struct GemcutTensorRef *tensor);
} GemcutTensorSink;

// A checked call, and the host's functions that add steps to its plan. Pass them `host`.
typedef struct GemcutPlanner {
  size_t size;
  // An override of a family must decline the ops that it does not know.
  const char *op;
  size_t device;
  // In schema order, with defaults filled in.
  const struct GemcutArg *const *args;
  // They may have any strides that do not overlap. At least one has elements.
  const struct GemcutLayout *const *outputs;
  void *host;
  // Asks the heuristics for one parameter of a declared kernel, given each of its inputs.
  GemcutStatus (*choose)(void *host,
                         const char *kernel,
                         const struct GemcutInput *inputs,
                         size_t input_count,
                         const char *param,
                         size_t *value,
                         const struct GemcutSink *error);
  // Reserves scratch memory, and gives its offset in each run's workspace.
  GemcutStatus (*workspace)(void *host, size_t bytes, size_t *offset, const struct GemcutSink *error);
  GemcutStatus (*launch)(void *host, const struct GemcutKernel *kernel, const struct GemcutSink *error);
  // The host owns the step's state from here on, even if the plan then fails.
  GemcutStatus (*call)(void *host, const struct GemcutStep *step, const struct GemcutSink *error);
  // Since 1.2. Adds a call of another op, which is dispatched as any other is. With no `outputs`, it writes to new
  // parts of the workspace. `results` may be NULL.
  GemcutStatus (*call_op)(void *host,
                          const char *op,
                          const struct GemcutOpArg *const *args,
                          const struct GemcutTensorRef *const *outputs,
                          const struct GemcutTensorSink *results,
                          const struct GemcutSink *error);
  // Since 1.2. The steps from here to the matching `end_loop` run `count` times, which is not 0. `*depth` is the
  // number of loops around it.
  GemcutStatus (*begin_loop)(void *host, size_t count, size_t *depth, const struct GemcutSink *error);
  GemcutStatus (*end_loop)(void *host, const struct GemcutSink *error);
} GemcutPlanner;

// An implementation that is tried before the portable kernel.
typedef struct GemcutOverride {
  size_t size;
  // The name of an op or of a family. A name that is both, as "sort" is, means the op.
  const char *target;
  // What `gemcut explain` shows.
  const char *name;
  // The one architecture that it is for, or NULL for all.
  const char *architecture;
  void *state;
  GemcutStatus (*plan)(void *state, const struct GemcutPlanner *planner, const struct GemcutSink *error);
} GemcutOverride;

// What the entry symbol returns. It and all that it points to live for ever.
typedef struct GemcutPlugin {
  // These first three fields are the same in every major version.
  size_t size;
  uint32_t abi_major;
  uint32_t abi_minor;
  // The oldest prelude that its own kernels can use.
  uint32_t prelude_version;
  // The backend's name: a-z, 0-9 and _.
  const char *name;
  // Passed to each of the driver's slots.
  void *context;
  const struct GemcutDriver *driver;
  // C++ that comes before the prelude in every kernel, or NULL.
  const char *primitives;
  const struct GemcutKernelSpec *const *kernels;
  const struct GemcutHeuristics *const *heuristics;
  const struct GemcutOverride *const *overrides;
  // Since 1.4. The names of the ops that its devices must not run, in any way.
  const char *const *disabled_ops;
} GemcutPlugin;

// What the entry symbol is told, so that one binary can leave out what an older host would refuse.
typedef struct GemcutHost {
  // These first three fields are the same in every major version.
  size_t size;
  uint32_t abi_major;
  uint32_t abi_minor;
  uint32_t prelude_version;
  // The names that an override may target, and the kernels that heuristics may name.
  const char *const *ops;
  const char *const *kernels;
} GemcutHost;

// The type of `gemcut_plugin`, the one symbol that a plugin exports. It must touch no hardware. On failure it returns
// NULL.
typedef const struct GemcutPlugin *(*GemcutEntry)(const struct GemcutHost *host, const struct GemcutSink *error);

#define GEMCUT_OK 0

// From `plan`, passes the call on to the next implementation.
#define GEMCUT_UNSUPPORTED 1

#define GEMCUT_OUT_OF_MEMORY 2

// The device or its driver failed.
#define GEMCUT_DEVICE_ERROR 3

#define GEMCUT_COMPILE_ERROR 4

#define GEMCUT_INVALID_ARGUMENT 5

#define GEMCUT_HEURISTICS_ERROR 6

// Since 1.3. The device failed for good: nothing more will run on it in this process.
#define GEMCUT_DEVICE_LOST 10

#endif  /* GEMCUT_PLUGIN_H */
