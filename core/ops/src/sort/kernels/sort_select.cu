// The best `kept` of each part of a line, in order. `lanes` threads share a part and take it a tile at a time. Each run
// of them is just large enough for `kept`: it sorts what it loads and keeps the better half of that and what it had.
// A sort is one run and one tile, which integer instructions bound. In a long part, the runs are pooled now and then to
// raise a bar that few entries pass, and only a handful of those are ever sorted. If it is also sifted
// first, bandwidth bounds it.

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
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    values[item] = input[gc_min(first + item * p.lanes.value, end - 1) * p.input_step];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index place = first + item * p.lanes.value;
    const Ranked entry = Ranked::of(Keys<T>::of(values[item], p.descending), place);
    hand.at[item] = place < end ? entry : Ranked::worst();
  }
  return hand;
}

GC_INLINE Hand<Ranked, ITEMS> worst_hand() {
  Hand<Ranked, ITEMS> hand;
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    hand.at[item] = Ranked::worst();
  return hand;
}

// The worst entry that a sorted run keeps.
GC_INLINE Ranked last_of_run(const Hand<Ranked, ITEMS>& best, int run) {
  Hand<Ranked, 1> last = {{best.at[ITEMS - 1]}};
  GC_NO_UNROLL for (int apart = 1; apart < run; apart *= 2)
    face<false>(last, hand_of(last, apart), true);
  return last.at[0];
}

// The best of the entries from `begin` to `end`, in every run of a part's threads. fetch(first) gives a thread its
// hand.
template <class Fetch> GC_INLINE Hand<Ranked, ITEMS> best_of(const Params& p, Index begin, Index end, Fetch fetch) {
  const int lanes = p.lanes.value, lane = threadIdx.x & (lanes - 1);
  Hand<Ranked, ITEMS> best = worst_hand(), waiting = fetch(begin + lane);
  Ranked bar = Ranked::worst();
  int held = ITEMS;
  GC_NO_UNROLL for (Index seen = 1, next_pooling = 1;; ++seen) {
    const Index tile = begin + seen * lanes * ITEMS;
    const bool is_done = tile >= end, pools = is_done || (seen == next_pooling && end - tile > 2 * (tile - begin));
    const Hand<Ranked, ITEMS> next = is_done ? best : fetch(tile + lane);
    int passing = 0;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      passing += next.at[item] < bar;
    if (pools || gc_block_any(held + passing > ITEMS)) {
      sort_runs(waiting, p.run);
      if (seen == 1) best = waiting;
      else keep_best(best, waiting, p.run);
      if (pools) pool_runs(best, p.run, lanes);
      if (is_done) return best;
      const Ranked last = last_of_run(best, p.run);
      if (last < bar) bar = last;
      // Every run now has the same entries, of which one copy must go on.
      if (pools && lane >= p.run) best = worst_hand();
      if (pools) next_pooling *= 4;
      waiting = worst_hand(), held = 0;
    }
    if (passing == 0) continue;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      if (!(next.at[item] < bar)) continue;
      GC_UNROLL for (int place = ITEMS - 1; place > 0; --place)
        waiting.at[place] = waiting.at[place - 1];
      waiting.at[0] = next.at[item], ++held;
    }
  }
}

// The same, of the entries that entry_at(place) gives.
template <class EntryAt> GC_INLINE Hand<Ranked, ITEMS> best_among(const Params& p, Index count, EntryAt entry_at) {
  return best_of(p, 0, count, [&](Index first) {
    Hand<Ranked, ITEMS> hand;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      hand.at[item] = entry_at(first + item * p.lanes.value);
    return hand;
  });
}

// There are no more to keep than a part has threads.
GC_INLINE Hand<Ranked, ITEMS> best_by_sifting(const Params& p, const Groups& groups) {
  __shared__ u32 chosen[THREADS];
  const int lane = threadIdx.x & (p.lanes.value - 1), leader = threadIdx.x - lane;
  stage(best_among(p, p.groups, [&](Index number) { return delegate(p, groups, number); }));
  chosen[threadIdx.x] = staged<Ranked, ITEMS>(leader * ITEMS + lane).index();
  __syncthreads();
  return best_among(p, p.kept.value * GROUP, [&](Index place) { return member(p, groups, chosen + leader, place); });
}

// The sorting could use many registers, but reading needs many threads.
GC_RESIDENT_KERNEL(sort_select, WORDS * ITEMS <= 8 ? 1024 / THREADS : WORDS * ITEMS <= 16 ? 768 / THREADS : 1) {
  const int lanes = p.lanes.value, lines_in_block = THREADS >> p.lanes.shift;
  Index group = GC_BLOCK;
  const Index part = gc_divide(group, p.parts), first_line = group * lines_in_block;
  // Threads past the last line repeat it, and write nothing.
  const Index line = gc_min(first_line + (Index)(threadIdx.x >> p.lanes.shift), p.lines - 1);
  const T* input = p.input + gc_offsets(p.starts, line).of[0];
  const Index begin = part * p.part_length, end = gc_min(begin + p.part_length, p.from_length);
  Hand<Ranked, ITEMS> best;
  if constexpr (PREFILTER) best = best_by_sifting(p, groups_of(input, begin, end));
  else best = best_of(p, begin, end, [&](Index first) { return fetch(p, line, input, first, end); });

  // Through shared memory, so that neighbouring threads write neighbouring places.
  stage(best);
  const Index results = gc_min<Index>(lines_in_block, p.lines - first_line) * p.kept.value;
  GC_NO_UNROLL for (Index result = threadIdx.x; result < results; result += THREADS) {
    Index owner = result;
    const Index place = gc_divide(owner, p.kept);
    put(p, first_line + owner, part * p.kept.value + place, staged<Ranked, ITEMS>(owner * lanes * ITEMS + place));
  }
}
