// The best `kept` of each part of a line, in order. `lanes` threads share a part, and take it a tile at a time. They
// form runs just large enough for `kept`. A run sorts what it loads, and keeps the better half of that and what it had.
//
// A full sort is one run and one tile, and integer instructions bound it. In a long part, entries must beat a threshold
// to join a thread's queue, and only full queues are sorted. The runs are merged now and then to tighten the threshold.
// With PREFILTER, bandwidth bounds it.

GC_INLINE Items<Ranked, ITEMS> fetch(const Params& p, Index line, const T* input, Index first, Index end) {
  Items<Ranked, ITEMS> items;
  if (!p.is_first) {
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      const Index position = first + item * p.lanes.value;
      items.at[item] = position < end ? Ranked(row_of(p, line)[position]) : Ranked::worst();
    }
    return items;
  }
  // A load past the end repeats the last, so that none waits on a branch.
  T values[ITEMS];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    values[item] = input[gc_min(first + item * p.lanes.value, end - 1) * p.input_step];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    const Index position = first + item * p.lanes.value;
    const Ranked entry = Ranked::of(Keys<T>::of(values[item], p.descending), position);
    items.at[item] = Ranked::pick(position < end, entry, Ranked::worst());
  }
  return items;
}

GC_INLINE Items<Ranked, ITEMS> worst_items() {
  Items<Ranked, ITEMS> items;
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    items.at[item] = Ranked::worst();
  return items;
}

// The worst entry that a sorted run keeps.
GC_INLINE Ranked last_of_run(const Items<Ranked, ITEMS>& best, int run) {
  Items<Ranked, 1> last = {{best.at[ITEMS - 1]}};
  GC_NO_UNROLL for (int apart = 1; apart < run; apart *= 2)
    compare_exchange<false>(last, items_of(last, apart), true);
  return last.at[0];
}

// The best of the entries from `begin` to `end`, in every run of a part's threads.
// fetch(first) gives a thread its items.
template <class Fetch> GC_INLINE Items<Ranked, ITEMS> best_of(const Params& p, Index begin, Index end, Fetch fetch) {
  const int lanes = p.lanes.value, lane = threadIdx.x & (lanes - 1);
  Items<Ranked, ITEMS> best = worst_items();
  Items<Ranked, ITEMS> queue = fetch(begin + lane);
  Ranked threshold = Ranked::worst();
  int queued = ITEMS;
  GC_NO_UNROLL for (Index seen = 1, next_merge = 1;; ++seen) {
    const Index tile = begin + seen * lanes * ITEMS;
    const bool is_done = tile >= end;
    const bool merges = is_done || (seen == next_merge && end - tile > 2 * (tile - begin));
    const Items<Ranked, ITEMS> next = is_done ? best : fetch(tile + lane);
    int passing = 0;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      passing += next.at[item] < threshold;
    if (merges || gc_block_any(queued + passing > ITEMS)) {
      bitonic_sort(queue, p.run);
      if (seen == 1) best = queue;
      else keep_best(best, queue, p.run);
      if (merges) merge_runs(best, p.run, lanes);
      if (is_done) return best;
      const Ranked last = last_of_run(best, p.run);
      if (last < threshold) threshold = last;
      // Every run now has the same entries, of which one copy must go on.
      if (merges && lane >= p.run) best = worst_items();
      if (merges) next_merge *= 4;
      queue = worst_items();
      queued = 0;
    }
    if (passing == 0) continue;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      if (!(next.at[item] < threshold)) continue;
      GC_UNROLL for (int position = ITEMS - 1; position > 0; --position)
        queue.at[position] = queue.at[position - 1];
      queue.at[0] = next.at[item];
      ++queued;
    }
  }
}

// The same, of the entries that entry_at(position) gives.
template <class EntryAt> GC_INLINE Items<Ranked, ITEMS> best_among(const Params& p, Index count, EntryAt entry_at) {
  return best_of(p, 0, count, [&](Index first) __attribute__((always_inline)) {
    Items<Ranked, ITEMS> items;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      items.at[item] = entry_at(first + item * p.lanes.value);
    return items;
  });
}

// There are no more to keep than a part has threads.
GC_INLINE Items<Ranked, ITEMS> best_by_prefilter(const Params& p, const Groups& groups) {
  __shared__ u32 chosen[THREADS];
  const int lane = threadIdx.x & (p.lanes.value - 1), leader = threadIdx.x - lane;
  stage(best_among(p, p.groups, [&](Index number) { return best_of_group(p, groups, number); }));
  chosen[threadIdx.x] = staged<Ranked, ITEMS>(leader * ITEMS + lane).index();
  __syncthreads();
  return best_among(p, p.kept.value * GROUP,
                    [&](Index position) { return member(p, groups, chosen + leader, position); });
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
  Items<Ranked, ITEMS> best;
  if constexpr (PREFILTER) best = best_by_prefilter(p, groups_of(input, begin, end));
  else best = best_of(p, begin, end, [&](Index first) { return fetch(p, line, input, first, end); });

  // Through shared memory, so that neighbouring threads write neighbouring positions.
  stage(best);
  const Index results = gc_min<Index>(lines_in_block, p.lines - first_line) * p.kept.value;
  GC_NO_UNROLL for (Index result = threadIdx.x; result < results; result += THREADS) {
    Index owner = result;
    const Index position = gc_divide(owner, p.kept);
    store_entry(p, first_line + owner, part * p.kept.value + position,
                staged<Ranked, ITEMS>(owner * lanes * ITEMS + position));
  }
}
