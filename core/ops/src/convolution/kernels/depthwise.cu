// A window in up to two dimensions whose filters each have one channel. A thread takes VEC neighbouring filters and a
// strip of ACROSS columns, or FOR_WEIGHT every `splits`-th strip. It goes down the strip with the taps and the rows
// that are still open in registers, and loads each place once, so arithmetic bounds it. Unrolling that loop would
// overflow the instruction cache. Neighbouring threads take neighbouring filters if FILTERS_FIRST, and else
// neighbouring strips.

constexpr int TAPS = TAPS_DOWN * TAPS_ACROSS, PLACES = (ACROSS - 1) * STEP_ACROSS + TAPS_ACROSS;
// The rows of the result that read the same few lines of the source.
constexpr int OPEN = (TAPS_DOWN + STEP_DOWN - 1) / STEP_DOWN;

typedef Vector<Acc, VEC> Values;
typedef gc_held<T, VEC> Held;

GC_INLINE Values unpack(Held held) { return gc_unpack<Acc, T, VEC>(held); }

GC_INLINE void multiply_add(Values& sums, const Values& a, const Values& b) {
  GC_UNROLL for (int i = 0; i < VEC; ++i)
    sums.at[i] += a.at[i] * b.at[i];
}

// COUNT places from `from` on, of which those from `low` up to `high` exist.
template <int COUNT> GC_INLINE void load_line(Held (&line)[COUNT], const T* from, Index stride, int low, int high) {
  GC_UNROLL for (int x = 0; x < COUNT; ++x, from += stride)
    line[x] = x >= low && x < high ? *(const Held*)from : Held{};
}

struct Strip {
  // Where it starts in the result, its rows there, and the line that its first tap reads.
  Index start, rows, top;
  // Its columns, and those of a line's places that are in the source.
  int columns, low, high;
  const T* image;

  __device__ __forceinline__ Strip(const Params& p, const T* source, Index number) {
    const Index column = gc_divide(number, p.across) * ACROSS, row = gc_divide(number, p.down) * p.strip_rows;
    const Index left = column * STEP_ACROSS + p.offset_across;
    start = number * p.result_batch + row * p.result_down + column * p.result_across;
    rows = gc_min(p.strip_rows, p.positions_down - row);
    top = row * STEP_DOWN + p.offset_down;
    columns = gc_min<Index>(ACROSS, p.positions_across - column);
    low = gc_max<Index>(0, gc_min<Index>(PLACES, -left));
    high = gc_max<Index>(0, gc_min<Index>(PLACES, p.places_across - left));
    image = source + (number * p.source_batch + (i64)left * p.source_across);
  }

  // The lines that the first taps of row `row` read.
  __device__ __forceinline__ void load(const Params& p, Index row, Held (&lines)[STEP_DOWN][PLACES]) const {
    GC_UNROLL for (int line = 0; line < STEP_DOWN; ++line) {
      const Index y = top + row * STEP_DOWN + line;
      const bool has_line = y >= 0 && y < p.places_down;
      load_line(lines[line], image + (has_line ? y * p.source_down : 0), p.source_across, low, has_line ? high : 0);
    }
  }

  // For each row in turn, and the few after the last that close it: `open(row)` starts `values[0]`; `link(age, x, tap,
  // value)` joins the position at `values[age][x]` to what it reads at a tap; and `close(row)` has `values[OPEN - 1]`.
  template <class Open, class Link, class Close>
  __device__ __forceinline__ void walk(const Params& p, Values (&values)[OPEN][ACROSS], Open open, Link link,
                                       Close close) const {
    Held next[STEP_DOWN][PLACES];
    load(p, 0, next);
    GC_NO_UNROLL for (Index row = 0; row < rows + OPEN - 1; ++row) {
      Values lines[STEP_DOWN][PLACES];
      GC_UNROLL for (int i = 0; i < STEP_DOWN * PLACES; ++i)
        lines[i / PLACES][i % PLACES] = unpack(next[i / PLACES][i % PLACES]);
      load(p, row + 1, next);
      GC_UNROLL for (int i = (OPEN - 1) * ACROSS - 1; i >= 0; --i)
        values[i / ACROSS + 1][i % ACROSS] = values[i / ACROSS][i % ACROSS];
      open(row);
      // The oldest row first, so that each sum's first term can also move it.
      GC_UNROLL for (int y = TAPS_DOWN - 1; y >= 0; --y) {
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
  if (rest >= p.splits.value * p.vectors.value) return;
  const Index inner = gc_divide(rest, FILTERS_FIRST ? p.vectors : p.splits);
  const Index split = FILTERS_FIRST ? rest : inner, number = (FILTERS_FIRST ? inner : rest) * VEC;
  Index group = number;
  const Index filter = gc_divide(group, p.filters);
  const T* const source = p.source + group * p.source_group;
  auto* const result = p.result + (p.result_start + group * p.result_group + filter * p.result_filter);
  Values taps[TAPS] = {}, values[OPEN][ACROSS] = {};

#if FOR_WEIGHT
  GC_NO_UNROLL for (Index next = split; next < p.strips; next += p.splits.value) {
    const Strip strip(p, source, next);
    Held grads[ACROSS];
    const auto load = [&](Index row) {
      load_line(grads, result + (strip.start + row * p.result_down), p.result_across, 0,
                row < strip.rows ? strip.columns : 0);
    };
    const auto open = [&](Index row) {
      GC_UNROLL for (int x = 0; x < ACROSS; ++x)
        values[0][x] = unpack(grads[x]);
      load(row + 1);
    };
    const auto link = [&](int age, int x, int tap, const Values& value) {
      if (x < strip.columns) multiply_add(taps[tap], values[age][x], value);
    };
    load(0);
    strip.walk(p, values, open, link, [](Index) {});
  }
  GC_UNROLL for (int i = 0; i < TAPS * VEC; ++i)
    p.partials[(split * p.vectors.value * VEC + number) * TAPS + i] = taps[i % TAPS].at[i / TAPS];
#else
  Values bias = {};
  GC_UNROLL for (int lane = 0; lane < VEC; ++lane) {
    const T* const weight = p.weight + (p.weight_start + (group + lane) * p.weight_group + filter * p.weight_filter);
    GC_UNROLL for (int i = 0; i < TAPS; ++i)
      taps[FLIPPED ? TAPS - 1 - i : i].at[lane] =
          gc_cast<Acc>(weight[i / TAPS_ACROSS * p.weight_down + i % TAPS_ACROSS * p.weight_across]);
    if (HAS_BIAS) bias.at[lane] = gc_cast<Acc>(p.bias[(number + lane) * p.bias_stride]);
  }
  const Strip strip(p, source, split);
  const auto open = [&](Index) {
    GC_UNROLL for (int x = 0; x < ACROSS; ++x)
      values[0][x] = bias;
  };
  const auto link = [&](int age, int x, int tap, const Values& value) {
    multiply_add(values[age][x], taps[tap], value);
  };
  const auto close = [&](Index row) {
    T* out = result + (strip.start + row * p.result_down);
    GC_UNROLL for (int x = 0; x < ACROSS; ++x, out += p.result_across)
      if (x < strip.columns) gc_store(out, gc_convert<T>(values[OPEN - 1][x]));
  };
  strip.walk(p, values, open, link, close);
#endif
}
