// A window in up to two dimensions whose filters each have one channel. A thread takes one filter and a patch of DOWN x
// ACROSS positions, or FOR_WEIGHT every `splits`-th patch. It keeps the taps and the patch in registers, and loads each
// place that they link once, so arithmetic bounds it. Neighbouring threads take neighbouring filters if FILTERS_FIRST,
// and else neighbouring patches.

constexpr int TAPS = TAPS_DOWN * TAPS_ACROSS;
constexpr int PLACES_DOWN = (DOWN - 1) * STEP_DOWN + TAPS_DOWN,
              PLACES_ACROSS = (ACROSS - 1) * STEP_ACROSS + TAPS_ACROSS;

struct Patch {
  Index image, down, across;

  __device__ __forceinline__ Patch(const Params& p, Index number) {
    across = gc_divide(number, p.across) * ACROSS;
    down = gc_divide(number, p.down) * DOWN;
    image = number;
  }
  __device__ __forceinline__ bool has(const Params& p, int y, int x) const {
    return down + y < p.positions_down && across + x < p.positions_across;
  }
  __device__ __forceinline__ Index in_result(const Params& p, int y, int x) const {
    return image * p.result_batch + (down + y) * p.result_down + (across + x) * p.result_across;
  }

  // Calls `link(y, x, tap, value)` for each position of the patch and each tap, with the value that it reads there.
  template <class Link> __device__ __forceinline__ void read(const Params& p, const T* source, Link link) const {
    const Index top = down * STEP_DOWN + p.offset_down, left = across * STEP_ACROSS + p.offset_across;
    Index offsets[PLACES_ACROSS];
    GC_UNROLL for (int x = 0; x < PLACES_ACROSS; ++x)
      offsets[x] = (u64)(left + x) * p.source_across;
    GC_UNROLL for (int y = 0; y < PLACES_DOWN; ++y) {
      const bool has_line = top + y >= 0 && top + y < p.places_down;
      const T* const line = source + (image * p.source_batch + (has_line ? (top + y) * p.source_down : 0));
      Acc values[PLACES_ACROSS];
      GC_UNROLL for (int x = 0; x < PLACES_ACROSS; ++x)
        values[x] = gc_cast<Acc>(has_line && left + x >= 0 && left + x < p.places_across ? line[offsets[x]] : T{});
      GC_UNROLL for (int row = 0; row < DOWN; ++row) {
        const int tap = y - row * STEP_DOWN;
        if (tap < 0 || tap >= TAPS_DOWN) continue;
        GC_UNROLL for (int x = 0; x < TAPS_ACROSS; ++x) GC_UNROLL
          for (int column = 0; column < ACROSS; ++column)
            link(row, column, tap * TAPS_ACROSS + x, values[column * STEP_ACROSS + x]);
      }
    }
  }
};

GC_RESIDENT_KERNEL(depthwise, RESIDENT) {
  Index rest = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (rest >= p.splits.value * p.all_filters.value) return;
  const Index inner = gc_divide(rest, FILTERS_FIRST ? p.all_filters : p.splits);
  const Index split = FILTERS_FIRST ? rest : inner, number = FILTERS_FIRST ? inner : rest;
  Index group = number;
  const Index filter = gc_divide(group, p.filters);
  const T* const source = p.source + group * p.source_group;
  auto* const result = p.result + (p.result_start + group * p.result_group + filter * p.result_filter);
  Acc taps[TAPS] = {}, values[DOWN][ACROSS];

#if FOR_WEIGHT
  GC_NO_UNROLL for (Index next = split; next < p.patches; next += p.splits.value) {
    const Patch patch(p, next);
    GC_UNROLL for (int i = 0; i < DOWN * ACROSS; ++i) {
      const int y = i / ACROSS, x = i % ACROSS;
      values[y][x] = gc_cast<Acc>(patch.has(p, y, x) ? result[patch.in_result(p, y, x)] : T{});
    }
    patch.read(p, source, [&](int y, int x, int tap, Acc value) {
      if (patch.has(p, y, x)) taps[tap] += values[y][x] * value;
    });
  }
  GC_UNROLL for (int tap = 0; tap < TAPS; ++tap)
    p.partials[(split * p.all_filters.value + number) * TAPS + tap] = taps[tap];
#else
  const T* const weight = p.weight + (p.weight_start + group * p.weight_group + filter * p.weight_filter);
  GC_UNROLL for (int i = 0; i < TAPS; ++i)
    taps[FLIPPED ? TAPS - 1 - i : i] =
        gc_cast<Acc>(weight[i / TAPS_ACROSS * p.weight_down + i % TAPS_ACROSS * p.weight_across]);
  const Acc bias = HAS_BIAS ? gc_cast<Acc>(p.bias[number * p.bias_stride]) : 0;
  GC_UNROLL for (int i = 0; i < DOWN * ACROSS; ++i)
    values[i / ACROSS][i % ACROSS] = bias;
  const Patch patch(p, split);
  patch.read(p, source, [&](int y, int x, int tap, Acc value) { values[y][x] += taps[tap] * value; });
  GC_UNROLL for (int i = 0; i < DOWN * ACROSS; ++i) {
    const int y = i / ACROSS, x = i % ACROSS;
    if (patch.has(p, y, x)) result[patch.in_result(p, y, x)] = gc_cast<T>(values[y][x]);
  }
#endif
}
