// A window onto a source, on a background, in one pass in the order of the output's memory. A thread gathers ITEMS
// vectors of up to 16 bytes and then stores them, so copy or fill bandwidth bounds it. A vector that is aligned in one
// tensor is one load; one that is not, or that crosses an edge, is gathered an element at a time.

struct Axis {
  Divisor<Index> size, step;
  Index start, span, slope, out, background, source;
};
// A vector is held as words, so that no instruction has to wait for its load in order to unpack it.
constexpr int WORDS = VEC * sizeof(T) / sizeof(Word);
typedef Vector<Word, WORDS> Bits;

GC_INLINE const Axis& axis_of(const Params& p, int number) { return ((const Axis*)&p.size0)[number]; }

// A position in a line along the first axis, of which the columns from `low` up to `high` are in the window.
struct Line {
  Index column, low, high, out, background, source;
};

GC_INLINE Line locate(const Params& p, Index position) {
  Line line = {gc_divide(position, p.size0), p.start0, p.start0 + p.span0, 0, 0, p.origin};
  Index diagonal = p.diagonal;
  GC_UNROLL for (int number = 1; number < AXES; ++number) {
    const Axis& axis = axis_of(p, number);
    const Index index = number + 1 < AXES ? gc_divide(position, axis.size) : position;
    Index past = index - axis.start;
    if (past < 0 || past >= axis.span || (STEPPED && gc_divide(past, axis.step) != 0)) line.high = past = 0;
    line.out += index * axis.out;
    line.background += index * axis.background;
    line.source += past * axis.source;
    diagonal += index * axis.slope;
  }
  if (SLOPED) {
    if (p.slope0 > 0) line.low = gc_max(line.low, -diagonal);
    else if (p.slope0 < 0) line.high = gc_min(line.high, diagonal + 1);
    else if (diagonal < 0) line.high = 0;
  }
  return line;
}

template <class B> GC_INLINE T background_at(B background, Index offset) {
  if constexpr (ON_TENSOR) return background[offset];
  else return gc_bit_cast<T>(background);
}

GC_INLINE T element_at(const Params& p, const Line& line) {
  Index past = line.column - p.start0;
  if (line.column >= line.low && line.column < line.high && (!STEPPED || gc_divide(past, p.step0) == 0))
    return gc_cast<T>(p.source[line.source + past * p.source0]);
  return background_at(p.background, line.background + line.column * p.background0);
}

GC_INLINE bool is_aligned(const void* address) { return (u64)address % sizeof(Bits) == 0; }

template <class B> GC_INLINE bool background_vector(B background, Index offset, Index stride, Bits& bits) {
  if constexpr (ON_TENSOR) {
    if (stride != 1 || !is_aligned(background + offset)) return false;
    bits = gc_load<WORDS>((const Word*)(background + offset));
  } else {
    Vector<T, VEC> vector;
    GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
      vector.at[lane] = gc_bit_cast<T>(background);
    bits = gc_bit_cast<Bits>(vector);
  }
  return true;
}

GC_INLINE bool is_inside(const Line& line) { return line.column >= line.low && line.column + VEC <= line.high; }

GC_INLINE Bits gather(const Params& p, Index position, Line line) {
  Vector<T, VEC> vector;
  const Index end = line.column + VEC;
  if (Same<T, From>::value && is_inside(line) && (!STEPPED || p.step0.value == 1)) {
    const T* from = (const T*)p.source + (line.source + (line.column - p.start0) * p.source0);
    if (p.source0 == 1 && is_aligned(from)) return gc_load<WORDS>((const Word*)from);
    if (p.source0 == -1 && is_aligned(from + 1 - VEC)) {
      const auto backwards = gc_bit_cast<Vector<T, VEC>>(gc_load<WORDS>((const Word*)(from + 1 - VEC)));
      GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
        vector.at[lane] = backwards.at[VEC - 1 - lane];
    } else {
      GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
        vector.at[lane] = from[lane * p.source0];
    }
    return gc_bit_cast<Bits>(vector);
  }
  if (end <= p.size0.value && (end <= line.low || line.column >= line.high)) {
    Bits bits;
    if (background_vector(p.background, line.background + line.column * p.background0, p.background0, bits))
      return bits;
  }
  GC_UNROLL for (int lane = 0; lane < VEC; ++lane, ++line.column) {
    if (lane > 0 && line.column == p.size0.value) line = locate(p, position + lane);
    vector.at[lane] = element_at(p, line);
  }
  return gc_bit_cast<Bits>(vector);
}

GC_KERNEL(window) {
  const Index first = (GC_BLOCK * (THREADS * ITEMS) + (Index)threadIdx.x) * VEC;
  const bool is_in_place = SLOPED && (const void*)p.source == p.out;
  Bits vectors[ITEMS];
  T* targets[ITEMS] = {};
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index position = first + item * (THREADS * VEC);
    if (position + VEC > p.count) continue;
    const Line line = locate(p, position);
    if (is_in_place && is_inside(line)) continue;
    vectors[item] = gather(p, position, line);
    targets[item] = p.out + (VEC > 1 ? position : line.out + line.column * p.out0);
  }
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    if (targets[item]) gc_store((Word*)targets[item], vectors[item]);

  // What is left after the last full vector.
  if (VEC == 1 || first != 0) return;
  GC_NO_UNROLL for (Index position = p.count / VEC * VEC; position < p.count; ++position)
    p.out[position] = element_at(p, locate(p, position));
}
