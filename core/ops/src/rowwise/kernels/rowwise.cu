// Any row-wise formula. A group of `lanes` threads shares a row, a block has `groups` of them, and what a group loads
// at once is a chunk. Bandwidth bounds each stage:
//   ONE_PASS   A row is one chunk, which stays in registers from its one read to its write. A group takes ROWS rows.
//   STREAMED   A group reads its row twice, the second time backwards so as to start with what is still in cache.
//   SUMMARIZE  For too few rows to fill the device: a block summarises one split of its rows, and in a second launch
//   FINISH     each block merges all of the splits' summaries in the same order, and rewrites its own split.

enum Stage { ONE_PASS, STREAMED, SUMMARIZE, FINISH };

// A group's threads are neighbours, or if vectors lie across rows, `groups` apart.
template <class V, class Combine> GC_INLINE V reduce_row(const Params& p, V value, Combine combine) {
  if constexpr (ACROSS) return reduce_strided_group(value, p.lanes, p.groups, combine);
  else return reduce_group(value, p.lanes, combine);
}

// Whether `flag`, on which each group agrees, is set in any group that shares a shuffle or a barrier with this one.
GC_INLINE bool in_any_group(const Params& p, bool flag) {
  if (ACROSS || p.lanes > GC_WARP) return p.groups == 1 ? flag : gc_block_any(flag);
  return warp_reduce((u32)flag, p.lanes, GC_WARP, [](u32 x, u32 y) { return x | y; });
}

GC_INLINE void one_pass(const Params& p, int group, int lane) {
  RowExtent extents[ROWS];
  Tile tiles[ROWS];
  SavedStats saved[ROWS][BESIDE];
  GC_UNROLL for (int own = 0; own < ROWS; ++own) {
    extents[own] = extent_of(p, ((GC_BLOCK * ROWS + own) * p.groups + group) * BESIDE);
    load(p, extents[own], 0, lane, tiles[own]);
    GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside)
      saved[own][beside] = saved_stats(p, extents[own], beside);
  }
  GC_UNROLL for (int own = 0; own < ROWS; ++own) {
    Row rows[BESIDE];
    GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside) {
      const auto each = [&](auto visit) { each_element(tiles[own], beside, visit); };
      const auto reduce = [&](auto value, auto combine) { return reduce_row(p, value, combine); };
      const auto any = [&](bool flag) { return in_any_group(p, flag); };
      rows[beside] = finalize_row(p, each, reduce, any, saved[own][beside]);
      if (lane == 0 && extents[own].exists) put_row(p, extents[own], beside, rows[beside]);
    }
    rewrite(p, extents[own], rows, tiles[own]);
  }
}

template <class Pointer> GC_INLINE void stream(const Params& p, Pointer workspace, int group, int lane) {
  Index split = STAGE == FINISH ? p.blocks - 1 - GC_BLOCK : GC_BLOCK;
  const Index batch = gc_divide(split, p.batches), first = split * p.chunks_per_split,
              end = gc_min(first + p.chunks_per_split, p.chunks);
  const RowExtent extent = extent_of(p, (batch * p.groups + group) * BESIDE);
  Partial summaries[BESIDE];
  SavedStats saved[BESIDE];
  GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside) {
    summaries[beside] = empty_partial();
    saved[beside] = saved_stats(p, extent, beside);
  }

  if constexpr (STAGE == FINISH) {
    GC_NO_UNROLL for (Index part = lane; part < p.splits && extent.exists; part += p.lanes) {
      const Partial* parts = (const Partial*)workspace + part * p.count + extent.number;
      GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside)
        summaries[beside] = merge(summaries[beside], parts[beside]);
    }
  } else {
    GC_NO_UNROLL for (Index chunk = first; chunk < end; ++chunk) {
      Tile tile;
      load(p, extent, chunk, lane, tile);
      GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside) {
        const auto each = [&](auto visit) { each_element(tile, beside, visit); };
        summaries[beside] = merge(summaries[beside], summarize_part(p, each, saved[beside], T(count_of(tile))));
      }
    }
  }

  Row rows[BESIDE];
  GC_UNROLL for (int beside = 0; beside < BESIDE; ++beside) {
    const Partial summary = reduce_row(p, summaries[beside], [](Partial x, Partial y) { return merge(x, y); });
    rows[beside] = finalize(p, summary, saved[beside]);
    if (lane != 0 || !extent.exists) continue;
    if constexpr (STAGE == SUMMARIZE) ((Partial*)workspace)[split * p.count + extent.number + beside] = summary;
    else if (split == 0) put_row(p, extent, beside, rows[beside]);
  }
  if (STAGE == SUMMARIZE || !HAS<OUT>) return;
  GC_NO_UNROLL for (Index chunk = end - 1; chunk >= first; --chunk) {
    Tile tile;
    load(p, extent, chunk, lane, tile);
    rewrite(p, extent, rows, tile);
  }
}

GC_KERNEL(rowwise) {
  const int slow = threadIdx.x >> p.fast_bits, fast = threadIdx.x - (slow << p.fast_bits);
  const int group = ACROSS ? fast : slow, lane = ACROSS ? slow : fast;
  if constexpr (STAGE == ONE_PASS) one_pass(p, group, lane);
  else stream(p, p.summaries, group, lane);
}
