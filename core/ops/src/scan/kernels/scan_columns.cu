// A scan across the output's memory. A thread has a vector of neighbouring columns, and loads ITEMS rows of it at once.
// Where the columns are too few to fill the device, LANES threads share each, one below another. Bandwidth bounds it.

constexpr int ACROSS = THREADS / LANES;

GC_KERNEL(scan_columns) {
  const int lane = threadIdx.x / ACROSS;
  Index group = block_in_order(p);
  const Index part = gc_divide(group, p.parts), line = (group * ACROSS + (Index)(threadIdx.x % ACROSS)) * VEC;
  const Index length = line < p.lines ? p.length : 0;
  const Offsets<Index, 2> starts = gc_offsets(p.starts, gc_min(line, p.lines - VEC));

  Vector<Total, VEC> carry = identities<Total, VEC>();
  const Index end = gc_min(p.span, (part + 1) * p.part_length);
  Loaded vectors[ITEMS];
  const auto fetch = [&](Index first) {
    const In* from = p.input + starts.of[0] + (i64)first * p.input_step;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item, from += p.input_step) {
      vectors[item] = to_loaded(identities<In, VEC>());
      if (item < length - first) vectors[item] = load_vector(from);
    }
  };
  fetch(part * p.part_length + lane * ITEMS);
  const Part<VEC> own = locate_part<ACROSS, VEC>(p, line, part);
  GC_NO_UNROLL for (Index tile = part * p.part_length; tile < end; tile += LANES * ITEMS) {
    const Index first = tile + lane * ITEMS;
    Vector<Total, VEC> running[ITEMS];
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      running[item] = upcast(vectors[item]);
      if (item > 0) running[item] = combine(running[item - 1], running[item]);
    }
    bool is_rising[VEC];
    GC_UNROLL for (int i = 0; i < VEC; ++i) {
      const auto term = [&](int item) { return upcast(vectors[item]).at[i]; };
      // A lone thread's sums are in order already.
      is_rising[i] = (LANES > 1 || SPLIT) && never_falls<ITEMS>(term, running[ITEMS - 1].at[i]);
    }
    // The next tile arrives while this one is scanned and stored.
    if (tile + LANES * ITEMS < end) fetch(first + LANES * ITEMS);
    const Scanned<VEC> lanes = scan_in_warp<ACROSS, THREADS>(running[ITEMS - 1]);
    const Scanned<VEC> warps = scan_warps<ACROSS, THREADS>(lanes.all);
    Vector<Total, VEC> from = LANES == 1 ? carry : combine(carry, combine(warps.before, lanes.before));
    Vector<Total, VEC> to = combine(carry, combine(warps.before, lanes.through));
    GC_UNROLL for (int i = 0; i < VEC; ++i) {
      from.at[i] = own.to_line_total(i, from.at[i]);
      to.at[i] = own.to_line_total(i, to.at[i]);
    }

    // With a running pointer here too, NVRTC waits for the next tile before it stores this one.
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      if (ONLY_TOTALS || first + item >= length) continue;
      Vector<Out, VEC> results;
      GC_UNROLL for (int i = 0; i < VEC; ++i)
        results.at[i] = gc_cast<Out>(advance(from.at[i], running[item].at[i], to.at[i], is_rising[i]));
      gc_store(p.out + starts.of[1] + (first + item) * p.out_step, results);
    }
    carry = combine(carry, warps.all);
  }
  if (ONLY_TOTALS && lane == 0 && line < p.lines) gc_store((Total*)p.totals + part * p.lines + line, carry);
}
