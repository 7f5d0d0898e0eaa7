// A scan along the output's memory. LANES threads share a row, and take it in tiles of ITEMS vectors each. A thread
// scans its vectors, a warp scans each item's totals, and the warps meet once for each tile, so bandwidth bounds it.
//
// Tiles start at the aligned address before the output's row, so a row of any width moves in vectors but for its ends.

// Rows are whole aligned vectors, or have unit strides, or neither. Each step down costs registers.
enum { VECTORIZED, RAGGED, STRIDED };

constexpr int WIDTH = LANES < GC_WARP ? LANES : GC_WARP;
// The elements of a tile that one warp takes.
constexpr int WARP_TILE = WIDTH * ITEMS * VEC;
// A second launch must not push out of the cache what the first left there for it.
constexpr bool SPARES_CACHE =
    SPLIT && !ONLY_TOTALS && ACCESS == VECTORIZED && sizeof(In) == 4 && sizeof(Out) == 4 && VEC == 4;

GC_INLINE bool is_full_vector(Index first, Index length) {
  return ACCESS == VECTORIZED || (first >= 0 && first + VEC <= length);
}

// One comparison, since a negative index is a large unsigned one.
GC_INLINE bool is_within(Index index, Index length) {
  return sizeof(Index) == 4 ? (u32)index < (u32)length : (u64)index < (u64)length;
}

GC_INLINE Loaded fetch(const In* row, Index step, bool takes_vectors, Index first, Index length) {
  Vector<In, VEC> vector = identities<In, VEC>();
  if (first >= length) return to_loaded(vector);
  if constexpr (SPARES_CACHE) return gc_load_once((const Loaded*)(row + first));
  if (takes_vectors && is_full_vector(first, length)) return load_vector(row + first);
  const In* from = row + (i64)first * step;
  GC_UNROLL for (int i = 0; i < VEC; ++i, from += step)
    if (is_within(first + i, length)) vector.at[i] = *from;
  return to_loaded(vector);
}

GC_INLINE void put(Out* row, Index step, Index first, Index length, Vector<Out, VEC> vector) {
  if constexpr (SPARES_CACHE) return gc_store_once((Vector<Out, VEC>*)(row + first), vector);
  if (step == 1 && is_full_vector(first, length)) return gc_store(row + first, vector);
  Out* to = row + (i64)first * step;
  GC_UNROLL for (int i = 0; i < VEC; ++i, to += step)
    if (is_within(first + i, length)) *to = vector.at[i];
}

GC_KERNEL(scan_rows) {
  const int lane = threadIdx.x % LANES;
  Index group = block_in_order(p);
  const Index part = gc_divide(group, p.parts), line = group * (THREADS / LANES) + (Index)(threadIdx.x / LANES);
  const Index length = line < p.lines ? p.length : 0;
  const Offsets<Index, 2> starts = gc_offsets(p.starts, gc_min(line, p.lines - 1));
  const In* input = p.input + starts.of[0];
  Out* out = p.out + starts.of[1];
  const Index input_step = ACCESS == STRIDED ? p.input_step : 1, out_step = ACCESS == STRIDED ? p.out_step : 1;
  const int head = ACCESS != VECTORIZED && out_step == 1 ? (u64)out / sizeof(Out) % VEC : 0;
  const bool takes_vectors = ACCESS == VECTORIZED || (input_step == 1 && (u64)input / sizeof(In) % VEC == head);

  Part<1> own;
  Vector<Total, 1> carry = identities<Total, 1>();
  const Index end = gc_min(p.span, (part + 1) * p.part_length);
  GC_NO_UNROLL for (Index tile = part * p.part_length; tile < end; tile += LANES * ITEMS * VEC) {
    const Index warp_first = tile - head + lane / WIDTH * WARP_TILE, first = warp_first + lane % WIDTH * VEC;
    Loaded vectors[ITEMS];
    // Instructions bound the small types, so there one test serves all of a warp's vectors if none is at a row's end.
    const bool is_inside =
        sizeof(Out) <= 2 && ACCESS == RAGGED && takes_vectors && warp_first >= 0 && warp_first + WARP_TILE <= length;
    if (is_inside) {
      GC_UNROLL for (int item = 0; item < ITEMS; ++item)
        vectors[item] = load_vector(input + first + item * (WIDTH * VEC));
    } else {
      GC_UNROLL for (int item = 0; item < ITEMS; ++item)
        vectors[item] = fetch(input, input_step, takes_vectors, first + item * (WIDTH * VEC), length);
    }
    // Here, so that the first tile is on its way meanwhile.
    if (tile == part * p.part_length) own = locate_part<1, 1>(p, line, part);

    Vector<Total, VEC> running[ITEMS];
    bool is_rising[ITEMS];
    Vector<Total, 1> before[ITEMS], through[ITEMS], in_warp = identities<Total, 1>();
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      const Vector<Total, VEC> terms = upcast(vectors[item]);
      running[item] = terms;
      GC_UNROLL for (int i = 1; i < VEC; ++i)
        running[item].at[i] = combine(running[item].at[i - 1], running[item].at[i]);
      is_rising[item] = never_falls<VEC>([&](int i) { return terms.at[i]; }, running[item].at[VEC - 1]);
      const Scanned<1> lanes = scan_in_warp<1, LANES>(Vector<Total, 1>{{running[item].at[VEC - 1]}});
      before[item] = combine(in_warp, lanes.before);
      through[item] = combine(in_warp, lanes.through);
      in_warp = combine(in_warp, lanes.all);
    }
    const Scanned<1> warps = scan_warps<1, LANES>(in_warp);

    const auto results_of = [&](int item) {
      const Total from = own.to_line_total(0, combine(carry, combine(warps.before, before[item])).at[0]);
      const Total to = own.to_line_total(0, combine(carry, combine(warps.before, through[item])).at[0]);
      Vector<Out, VEC> results;
      GC_UNROLL for (int i = 0; i < VEC; ++i) {
        const bool is_last = IS_FLOAT_SUM && i == VEC - 1;
        results.at[i] = gc_cast<Out>(is_last ? to : advance(from, running[item].at[i], to, is_rising[item]));
      }
      return results;
    };
    if (!ONLY_TOTALS && is_inside) {
      GC_UNROLL for (int item = 0; item < ITEMS; ++item)
        gc_store(out + first + item * (WIDTH * VEC), results_of(item));
    } else if (!ONLY_TOTALS) {
      GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
        const Index at = first + item * (WIDTH * VEC);
        if (at < length) put(out, out_step, at, length, results_of(item));
      }
    }
    carry = combine(carry, warps.all);
  }
  if (ONLY_TOTALS && lane == 0 && line < p.lines) gc_store((Total*)p.totals + part * p.lines + line, carry);
}
