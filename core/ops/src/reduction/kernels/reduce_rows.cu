// For results whose own elements are neighbours. A group of lanes shares a row, and in each iteration a thread loads
// ITEMS vectors before it uses any, so bandwidth bounds it. The blocks of a split row take its iterations round-robin.
//
// A CONTIGUOUS row may start and end anywhere: its first lanes each take one element of the ragged ends.

template <class S> GC_INLINE States<S, 1> fold_row(const Params& p, const T* row, Index split, int lane, S state) {
  const int head = CONTIGUOUS ? (0 - (u64)row) / sizeof(T) % VEC : 0;
  const Index end = head + ((p.count - head) & -VEC), apart = VEC << p.lanes_log2;
  const Index ragged = lane < head ? lane : end + (lane - head);
  const bool has_ragged = CONTIGUOUS && split == 0 && ragged < p.count;
  const T ragged_element = has_ragged ? row[ragged] : T{};

  const Index start = head + split * ITEMS * apart + lane * VEC;
  GC_NO_UNROLL for (Index first = start; first < end; first += p.splits * ITEMS * apart) {
    Loaded<T, VEC> vectors[ITEMS] = {};
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      const Index at = first + item * apart;
      if (item == 0 || at < end) vectors[item].load(row + (CONTIGUOUS ? at : gc_offsets(p.reduced, at).of[0]));
    }
    Batch<ITEMS * VEC, VEC> batch;
    GC_UNROLL for (int i = 0; i < ITEMS * VEC; ++i) {
      batch.at[i] = vectors[i / VEC].at(i % VEC);
      batch.has[i] = i < VEC || first + i / VEC * apart < end;
    }
    state = absorb(p, state, batch, [=](u32 i) { return first + (Index)(i / VEC) * apart + (Index)(i % VEC); });
  }
  if (has_ragged) state = absorb(p, state, Batch<1>{{upcast(ragged_element)}, {true}}, [=](u32) { return ragged; });
  return {{state}};
}

GC_RESIDENT_KERNEL(reduce_rows, RESIDENT) {
  const int lanes = 1 << p.lanes_log2, lane = threadIdx.x & (lanes - 1);
  Index split = GC_BLOCK;
  const Index result = gc_divide(split, p.tiles) * (THREADS >> p.lanes_log2) + (threadIdx.x >> p.lanes_log2);
  State state = identity(p);
  if (result < p.results) {
    const T* row = p.input + gc_offsets(p.kept, result).of[0];
    state = accumulate<1>(p, [&](auto initial) { return fold_row(p, row, split, lane, initial); }).at[0];
  }
  state = merge_lanes(p, state, lanes);
  if (lane == 0 && result < p.results) store_state(p, split, result, state);
}
