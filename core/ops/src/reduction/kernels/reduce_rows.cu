// For results whose own elements are neighbours. A group of lanes shares a row, and in each turn a thread loads ITEMS
// vectors before it uses any, so bandwidth bounds it. The blocks of a split row take its turns in rotation.
//
// A CONTIGUOUS row may start and end anywhere: its first lanes each take one element of the ragged ends.

GC_INLINE State merge_in_warp(const Params& p, State state, int lanes) {
  GC_NO_UNROLL for (int apart = 1; apart < lanes && apart < GC_WARP; apart *= 2)
    state = merge(p, state, gc_shuffle_xor(state, apart));
  return state;
}

// The group's first lane gets the state of the whole group.
GC_INLINE State merge_lanes(const Params& p, State state, int lanes) {
  __shared__ State of_warp[THREADS / GC_WARP];
  state = merge_in_warp(p, state, lanes);
  if (lanes <= GC_WARP) return state;
  if (threadIdx.x % GC_WARP == 0) of_warp[threadIdx.x / GC_WARP] = state;
  __syncthreads();
  const int warps = lanes / GC_WARP, own = threadIdx.x % GC_WARP & (warps - 1);
  const State* group = of_warp + (threadIdx.x & -lanes) / GC_WARP;
  state = group[own];
  if constexpr (THREADS > GC_WARP * GC_WARP)
    for (int other = own + GC_WARP; other < warps; other += GC_WARP) state = merge(p, state, group[other]);
  return merge_in_warp(p, state, warps);
}

GC_RESIDENT_KERNEL(reduce_rows, RESIDENT) {
  const int lanes = 1 << p.lanes_log2, lane = threadIdx.x & (lanes - 1);
  Index split = GC_BLOCK;
  const Index result = gc_divide(split, p.tiles) * (THREADS >> p.lanes_log2) + (threadIdx.x >> p.lanes_log2);
  State state = identity(p);
  if (result < p.results) {
    const T* row = p.input + gc_offsets(p.kept, result).of[0];
    const int head = CONTIGUOUS ? (0 - (u64)row) / sizeof(T) % VEC : 0;
    const Index end = head + ((p.count - head) & -VEC), apart = lanes * VEC;
    const Index ragged = lane < head ? lane : end + (lane - head);
    const bool has_ragged = CONTIGUOUS && split == 0 && ragged < p.count;
    const T ragged_element = has_ragged ? row[ragged] : T{};

    GC_NO_UNROLL for (Index first = head + split * ITEMS * apart + lane * VEC; first < end;
                    first += p.splits * ITEMS * apart) {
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
      state = merge(p, state,
                    summarise(p, batch, [=](u32 i) { return first + (Index)(i / VEC) * apart + (Index)(i % VEC); }));
    }
    if (has_ragged)
      state = merge(p, state, summarise(p, Batch<1>{{widen(ragged_element)}, {true}}, [=](u32) { return ragged; }));
  }
  state = merge_lanes(p, state, lanes);
  if (lane == 0 && result < p.results) deliver(p, split, result, state);
}
