// The best `kept` of each part of a line, in order. `lanes` threads share a part and take it a tile at a time. Each run
// of them is just large enough for `kept`: it sorts what it loads and keeps the better half of that and what it had.
// The runs are pooled at the end. A sort is one run and one tile. Integer instructions bound it.

GC_INLINE Hand<Ranked, ITEMS> fetch(const Params& p, Index line, const T* input, Index first, Index end) {
  Hand<Ranked, ITEMS> hand;
  if (!p.is_first) {
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      const Index place = first + item * p.lanes.value;
      hand.at[item] = place < end ? row_of(p, line)[place] : Ranked::worst();
    }
    return hand;
  }
  // A load past the end repeats the last, so that none waits on a branch.
  T values[ITEMS];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) values[item] = input[gc_min(first + item * p.lanes.value, end - 1) * p.input_step];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index place = first + item * p.lanes.value;
    const Ranked entry = Ranked::of(Keys<T>::of(values[item], p.descending), place);
    hand.at[item] = place < end ? entry : Ranked::worst();
  }
  return hand;
}

GC_KERNEL(sort_select) {
  const int lanes = p.lanes.value, lines_in_block = THREADS >> p.lanes.shift;
  Index group = GC_BLOCK;
  const Index part = gc_divide(group, p.parts), first_line = group * lines_in_block;
  // Threads past the last line repeat it, and write nothing.
  const Index line = gc_min(first_line + (Index)(threadIdx.x >> p.lanes.shift), p.lines - 1);
  const T* input = p.input + gc_offsets(p.starts, line).of[0];
  const Index begin = part * p.part_length, end = gc_min(begin + p.part_length, p.from_length);

  Hand<Ranked, ITEMS> best = {};
  GC_NO_UNROLL for (Index tile = begin; tile < end; tile += lanes * ITEMS) {
    Hand<Ranked, ITEMS> next = fetch(p, line, input, tile + (Index)(threadIdx.x & (lanes - 1)), end);
    sort_runs(next, p.run);
    if (tile == begin) best = next;
    else keep_best(best, next, p.run);
  }
  pool_runs(best, p.run, lanes);

  // Through shared memory, so that neighbouring threads write neighbouring places.
  stage(best);
  const Index results = gc_min<Index>(lines_in_block, p.lines - first_line) * p.kept.value;
  GC_NO_UNROLL for (Index result = threadIdx.x; result < results; result += THREADS) {
    Index owner = result;
    const Index place = gc_divide(owner, p.kept);
    put(p, first_line + owner, part * p.kept.value + place, staged<Ranked, ITEMS>(owner * lanes * ITEMS + place));
  }
}
