// Any row-wise formula. `lanes` threads share a row, a block has `groups` such teams, and what a team loads at once is
// a chunk. Bandwidth bounds each stage:
//   HELD       A row is one chunk, which stays in registers from its one read to its write. A team takes ROWS rows.
//   STREAMED   A team reads its row twice, the second time backwards so as to start with what is still in cache.
//   SUMMARIZE  For too few rows to fill the device: a block summarises one split of its rows, and in a second launch
//   FINISH     each block merges all of the splits' summaries in the same order, and rewrites its own split.

enum Stage { HELD, STREAMED, SUMMARIZE, FINISH };

template <class V, class Combine> GC_INLINE V shuffled(V value, int first, int end, Combine combine) {
  GC_NO_UNROLL for (int apart = first; apart < end; apart *= 2)
    value = combine(value, gc_shuffle_xor(value, apart));
  return value;
}

// Reductions of one type share their memory.
template <class V> GC_INLINE auto& exchange_slots() {
  __shared__ V slots[ACROSS ? THREADS : THREADS / GC_WARP];
  return slots;
}

// Combines a value over each team, whose size is known only at run time so that all widths share a compile.
// A team's threads are neighbours, or if vectors lie across rows, `groups` apart.
template <class V, class Combine> GC_INLINE V reduce_team(const Params& p, V value, Combine combine) {
  auto& shared = exchange_slots<V>();
  const int thread = threadIdx.x;
  value = shuffled(value, ACROSS ? p.groups : 1, ACROSS ? GC_WARP : gc_min<int>(p.lanes, GC_WARP), combine);
  if (p.lanes <= (ACROSS ? 1 : GC_WARP)) return value;
  // An earlier call may still be reading.
  __syncthreads();
  if (ACROSS || threadIdx.x % GC_WARP == 0) shared[ACROSS ? threadIdx.x : threadIdx.x / GC_WARP] = value;
  __syncthreads();
  if constexpr (ACROSS) {
    const int step = gc_max<int>(p.groups, GC_WARP), first = thread & (step - 1);
    value = shared[first];
    GC_NO_UNROLL for (int other = first + step; other < THREADS; other += step)
      value = combine(value, shared[other]);
    return value;
  } else {
    const int warps = (u32)p.lanes / GC_WARP;
    return shuffled(shared[(threadIdx.x / GC_WARP & -warps) + (thread & (warps - 1))], 1, warps, combine);
  }
}

// Whether `flag`, on which each team agrees, is set in any team that shares a shuffle or a barrier with this one.
GC_INLINE bool in_any_team(const Params& p, bool flag) {
  if (ACROSS || p.lanes > GC_WARP) return p.groups == 1 ? flag : gc_block_any(flag);
  return shuffled<u32>(flag, p.lanes, GC_WARP, [](u32 x, u32 y) { return x | y; });
}

GC_INLINE void hold(const Params& p, int group, int lane) {
  Place places[ROWS];
  Tile tiles[ROWS];
  Given given[ROWS][BESIDE];
  GC_UNROLL for (int turn = 0; turn < ROWS; ++turn) {
    places[turn] = place_of(p, ((GC_BLOCK * ROWS + turn) * p.groups + group) * BESIDE);
    load(p, places[turn], 0, lane, tiles[turn]);
    GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside)
      given[turn][beside] = given_of(p, places[turn], beside);
  }
  GC_UNROLL for (int turn = 0; turn < ROWS; ++turn) {
    Row rows[BESIDE];
    GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside) {
      const auto each = [&](auto visit) { each_element(tiles[turn], beside, visit); };
      const auto reduce = [&](auto value, auto combine) { return reduce_team(p, value, combine); };
      const auto any = [&](bool flag) { return in_any_team(p, flag); };
      rows[beside] = conclude_row(p, each, reduce, any, given[turn][beside]);
      if (lane == 0 && places[turn].exists) put_row(p, places[turn], beside, rows[beside]);
    }
    rewrite(p, places[turn], rows, tiles[turn]);
  }
}

template <class Pointer> GC_INLINE void stream(const Params& p, Pointer workspace, int group, int lane) {
  Index split = STAGE == FINISH ? p.blocks - 1 - GC_BLOCK : GC_BLOCK;
  const Index batch = gc_divide(split, p.batches), first = split * p.turns, end = gc_min(first + p.turns, p.chunks);
  const Place place = place_of(p, (batch * p.groups + group) * BESIDE);
  Partial summaries[BESIDE];
  Given given[BESIDE];
  GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside)
    summaries[beside] = no_elements(), given[beside] = given_of(p, place, beside);

  if constexpr (STAGE == FINISH) {
    GC_NO_UNROLL for (Index part = lane; part < p.splits && place.exists; part += p.lanes) {
      const Partial* parts = (const Partial*)workspace + part * p.count + place.number;
      GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside)
        summaries[beside] = merge(summaries[beside], parts[beside]);
    }
  } else {
    GC_NO_UNROLL for (Index chunk = first; chunk < end; ++chunk) {
      Tile tile;
      load(p, place, chunk, lane, tile);
      GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside) {
        const auto each = [&](auto visit) { each_element(tile, beside, visit); };
        summaries[beside] = merge(summaries[beside], summarize_part(p, each, given[beside], T(count_of(tile))));
      }
    }
  }

  Row rows[BESIDE];
  GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside) {
    const Partial summary = reduce_team(p, summaries[beside], [](Partial x, Partial y) { return merge(x, y); });
    rows[beside] = conclude(p, summary, given[beside]);
    if (lane != 0 || !place.exists) continue;
    if constexpr (STAGE == SUMMARIZE) ((Partial*)workspace)[split * p.count + place.number + beside] = summary;
    else if (split == 0) put_row(p, place, beside, rows[beside]);
  }
  if (STAGE == SUMMARIZE || !HAS<OUT>) return;
  GC_NO_UNROLL for (Index chunk = end - 1; chunk >= first; --chunk) {
    Tile tile;
    load(p, place, chunk, lane, tile);
    rewrite(p, place, rows, tile);
  }
}

GC_KERNEL(rowwise) {
  const int slow = threadIdx.x >> p.fast_bits, fast = threadIdx.x - (slow << p.fast_bits);
  const int group = ACROSS ? fast : slow, lane = ACROSS ? slow : fast;
  if constexpr (STAGE == HELD) hold(p, group, lane);
  else stream(p, p.summaries, group, lane);
}
