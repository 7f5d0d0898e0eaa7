// A window in up to two dimensions whose filters each have one channel. A thread takes one filter and a strip of ACROSS
// columns, or FOR_WEIGHT every `splits`-th strip. It goes down the strip with the taps and the rows that are still open
// in registers, and loads each place once, so arithmetic bounds it. Unrolling that loop would overflow the instruction
// cache. Neighbouring threads take neighbouring filters if FILTERS_FIRST, and else neighbouring strips.

constexpr int TAPS = TAPS_DOWN * TAPS_ACROSS, PLACES = (ACROSS - 1) * STEP_ACROSS + TAPS_ACROSS;
// The rows of the result that read the same few lines of the source.
constexpr int OPEN = (TAPS_DOWN + STEP_DOWN - 1) / STEP_DOWN;

struct Strip {
  // Where it starts in the result, and its rows and columns there.
  Index start, rows, columns;
  // The place that its first tap reads.
  Index top, left;
  const T* image;

  __device__ __forceinline__ Strip(const Params& p, const T* source, Index number) {
    const Index column = gc_divide(number, p.across) * ACROSS, row = gc_divide(number, p.down) * p.strip_rows;
    start = number * p.result_batch + row * p.result_down + column * p.result_across;
    rows = gc_min(p.strip_rows, p.positions_down - row);
    columns = p.positions_across - column;
    top = row * STEP_DOWN + p.offset_down;
    left = column * STEP_ACROSS + p.offset_across;
    image = source + number * p.source_batch;
  }

  // The lines that the first taps of row `row` read.
  __device__ __forceinline__ void load(const Params& p, Index row, T (&lines)[STEP_DOWN][PLACES]) const {
    GC_UNROLL for (int line = 0; line < STEP_DOWN; ++line) {
      const Index y = top + row * STEP_DOWN + line;
      const bool has_line = y >= 0 && y < p.places_down;
      const T* const from = image + (has_line ? y * p.source_down : 0);
      GC_UNROLL for (int x = 0; x < PLACES; ++x) {
        const bool has_place = has_line && left + x >= 0 && left + x < p.places_across;
        lines[line][x] = has_place ? from[(left + x) * p.source_across] : T{};
      }
    }
  }

  // For each row in turn, and the few after the last that close it: `open(row)` starts `values[0]`; `link(age, x, tap,
  // value)` joins the position at `values[age][x]` to what it reads at a tap; and `close(row)` has `values[OPEN - 1]`.
  template <class Open, class Link, class Close>
  __device__ __forceinline__ void walk(const Params& p, Acc (&values)[OPEN][ACROSS], Open open, Link link,
                                       Close close) const {
    T next[STEP_DOWN][PLACES];
    load(p, 0, next);
    GC_NO_UNROLL for (Index row = 0; row < rows + OPEN - 1; ++row) {
      Acc lines[STEP_DOWN][PLACES];
      GC_UNROLL for (int i = 0; i < STEP_DOWN * PLACES; ++i)
        lines[i / PLACES][i % PLACES] = gc_cast<Acc>(next[i / PLACES][i % PLACES]);
      load(p, row + 1, next);
      GC_UNROLL for (int i = (OPEN - 1) * ACROSS - 1; i >= 0; --i)
        values[i / ACROSS + 1][i % ACROSS] = values[i / ACROSS][i % ACROSS];
      open(row);
      GC_UNROLL for (int y = 0; y < TAPS_DOWN; ++y) {
        const int age = y / STEP_DOWN;
        // A gradient of zero would not do for a row outside the strip, since the source may be infinite.
        if (FOR_WEIGHT && (row < age || row - age >= rows)) continue;
        GC_UNROLL for (int i = 0; i < TAPS_ACROSS * ACROSS; ++i) {
          const int tap = i / ACROSS, x = i % ACROSS;
          link(age, x, y * TAPS_ACROSS + tap, lines[y % STEP_DOWN][x * STEP_ACROSS + tap]);
        }
      }
      if (row >= OPEN - 1) close(row - (OPEN - 1));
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
  Acc taps[TAPS] = {}, values[OPEN][ACROSS] = {};

#if FOR_WEIGHT
  GC_NO_UNROLL for (Index next = split; next < p.strips; next += p.splits.value) {
    const Strip strip(p, source, next);
    T grads[ACROSS];
    const auto load = [&](Index row) {
      GC_UNROLL for (int x = 0; x < ACROSS; ++x)
        grads[x] = row < strip.rows && x < strip.columns
                       ? result[strip.start + row * p.result_down + x * p.result_across]
                       : T{};
    };
    const auto open = [&](Index row) {
      GC_UNROLL for (int x = 0; x < ACROSS; ++x)
        values[0][x] = gc_cast<Acc>(grads[x]);
      load(row + 1);
    };
    const auto link = [&](int age, int x, int tap, Acc value) {
      if (x < strip.columns) taps[tap] += values[age][x] * value;
    };
    load(0);
    strip.walk(p, values, open, link, [](Index) {});
  }
  GC_UNROLL for (int tap = 0; tap < TAPS; ++tap)
    p.partials[(split * p.all_filters.value + number) * TAPS + tap] = taps[tap];
#else
  const T* const weight = p.weight + (p.weight_start + group * p.weight_group + filter * p.weight_filter);
  GC_UNROLL for (int i = 0; i < TAPS; ++i)
    taps[FLIPPED ? TAPS - 1 - i : i] =
        gc_cast<Acc>(weight[i / TAPS_ACROSS * p.weight_down + i % TAPS_ACROSS * p.weight_across]);
  const Acc bias = HAS_BIAS ? gc_cast<Acc>(p.bias[number * p.bias_stride]) : 0;
  const Strip strip(p, source, split);
  const auto open = [&](Index) {
    GC_UNROLL for (int x = 0; x < ACROSS; ++x)
      values[0][x] = bias;
  };
  const auto close = [&](Index row) {
    T* const out = result + (strip.start + row * p.result_down);
    GC_UNROLL for (int x = 0; x < ACROSS; ++x)
      if (x < strip.columns) out[x * p.result_across] = gc_cast<T>(values[OPEN - 1][x]);
  };
  strip.walk(p, values, open, [&](int age, int x, int tap, Acc value) { values[age][x] += taps[tap] * value; }, close);
#endif
}
