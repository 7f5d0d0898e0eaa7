// A window onto a source, on a background, in one pass in the order of the output's memory. A thread gathers ITEMS
// packs of up to 16 bytes and then stores them, so copy or fill bandwidth bounds it. A pack that is aligned in one
// tensor is one load; one that is not, or that crosses an edge, is gathered an element at a time.

struct Axis { Divisor<Index> size, step; Index start, reach, slope, out, background, source; };
// A pack travels as whole words, so that nothing waits for a load in order to take it apart.
constexpr int WORDS = PACK * sizeof(T) / sizeof(Word);
typedef Pack<Word, WORDS> Bits;

GC_INLINE const Axis& axis_of(const Params& p, int number) { return ((const Axis*)&p.size0)[number]; }

// A place in a line along the first axis, of which the columns from `low` up to `high` are in the window.
struct Line { Index column, low, high, out, background, source; };

GC_INLINE Line locate(const Params& p, Index position) {
  Line line = {gc_divide(position, p.size0), p.start0, p.start0 + p.reach0, 0, 0, p.origin};
  Index lean = p.lean;
  GC_UNROLL for (int number = 1; number < AXES; ++number) {
    const Axis& axis = axis_of(p, number);
    const Index index = number + 1 < AXES ? gc_divide(position, axis.size) : position;
    Index past = index - axis.start;
    if (past < 0 || past >= axis.reach || (STEPPED && gc_divide(past, axis.step) != 0)) line.high = past = 0;
    line.out += index * axis.out, line.background += index * axis.background, line.source += past * axis.source;
    lean += index * axis.slope;
  }
  if (SLOPED) {
    if (p.slope0 > 0) line.low = gc_max(line.low, -lean);
    else if (p.slope0 < 0) line.high = gc_min(line.high, lean + 1);
    else if (lean < 0) line.high = 0;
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

template <class B> GC_INLINE bool background_pack(B background, Index offset, Index stride, Bits& bits) {
  if constexpr (ON_TENSOR) {
    if (stride != 1 || !is_aligned(background + offset)) return false;
    bits = gc_load<WORDS>((const Word*)(background + offset));
  } else {
    Pack<T, PACK> pack;
    GC_UNROLL for (int lane = 0; lane < PACK; ++lane) pack.at[lane] = gc_bit_cast<T>(background);
    bits = gc_bit_cast<Bits>(pack);
  }
  return true;
}

GC_INLINE bool is_inside(const Line& line) { return line.column >= line.low && line.column + PACK <= line.high; }

GC_INLINE Bits gather(const Params& p, Index position, Line line) {
  Pack<T, PACK> pack;
  const Index end = line.column + PACK;
  if (Same<T, From>::value && is_inside(line) && (!STEPPED || p.step0.value == 1)) {
    const T* from = (const T*)p.source + (line.source + (line.column - p.start0) * p.source0);
    if (p.source0 == 1 && is_aligned(from)) return gc_load<WORDS>((const Word*)from);
    if (p.source0 == -1 && is_aligned(from + 1 - PACK)) {
      const auto backwards = gc_bit_cast<Pack<T, PACK>>(gc_load<WORDS>((const Word*)(from + 1 - PACK)));
      GC_UNROLL for (int lane = 0; lane < PACK; ++lane) pack.at[lane] = backwards.at[PACK - 1 - lane];
    } else {
      GC_UNROLL for (int lane = 0; lane < PACK; ++lane) pack.at[lane] = from[lane * p.source0];
    }
    return gc_bit_cast<Bits>(pack);
  }
  if (end <= p.size0.value && (end <= line.low || line.column >= line.high)) {
    Bits bits;
    if (background_pack(p.background, line.background + line.column * p.background0, p.background0, bits)) return bits;
  }
  GC_UNROLL for (int lane = 0; lane < PACK; ++lane, ++line.column) {
    if (lane > 0 && line.column == p.size0.value) line = locate(p, position + lane);
    pack.at[lane] = element_at(p, line);
  }
  return gc_bit_cast<Bits>(pack);
}

GC_KERNEL(window) {
  const Index first = (GC_BLOCK * (THREADS * ITEMS) + (Index)threadIdx.x) * PACK;
  const bool is_in_place = SLOPED && (const void*)p.source == p.out;
  Bits packs[ITEMS];
  T* places[ITEMS] = {};
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index position = first + item * (THREADS * PACK);
    if (position + PACK > p.count) continue;
    const Line line = locate(p, position);
    if (is_in_place && is_inside(line)) continue;
    packs[item] = gather(p, position, line);
    places[item] = p.out + (PACK > 1 ? position : line.out + line.column * p.out0);
  }
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    if (places[item]) gc_store((Word*)places[item], packs[item]);

  // What is left after the last whole pack.
  if (PACK == 1 || first != 0) return;
  GC_NO_UNROLL for (Index position = p.count / PACK * PACK; position < p.count; ++position)
    p.out[position] = element_at(p, locate(p, position));
}
