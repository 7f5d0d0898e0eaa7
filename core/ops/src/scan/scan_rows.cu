// A scan along the output's memory. LANES threads share a row, and take it in tiles of ITEMS packs each. A thread scans
// its packs, a warp scans each item's totals, and the warps meet once for each tile, so bandwidth bounds it.
//
// Tiles start at the aligned address before the output's row, so a row of any width moves in packs but for its ends.

// Rows are whole aligned packs, or have unit strides, or neither. Each step down costs registers.
enum { PACKED, RAGGED, STRIDED };

constexpr int WIDTH = LANES < GC_WARP ? LANES : GC_WARP;

GC_INLINE bool is_whole(Index first, Index length) { return ACCESS == PACKED || (first >= 0 && first + PACK <= length); }

GC_INLINE Held fetch(const In* row, Index step, bool takes_packs, Index first, Index length) {
  Pack<In, PACK> pack = identities<In, PACK>();
  if (first >= length) return hold(pack);
  if (takes_packs && is_whole(first, length)) return load_held(row + first);
  const In* from = row + (i64)first * step;
  GC_UNROLL for (int i = 0; i < PACK; ++i, from += step)
    if (first + i >= 0 && first + i < length) pack.at[i] = *from;
  return hold(pack);
}

GC_INLINE void put(Out* row, Index step, Index first, Index length, Pack<Out, PACK> pack) {
  if (step == 1 && is_whole(first, length)) return gc_store(row + first, pack);
  Out* to = row + (i64)first * step;
  GC_UNROLL for (int i = 0; i < PACK; ++i, to += step)
    if (first + i >= 0 && first + i < length) *to = pack.at[i];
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
  const int head = ACCESS != PACKED && out_step == 1 ? (u64)out / sizeof(Out) % PACK : 0;
  const bool takes_packs = ACCESS == PACKED || (input_step == 1 && (u64)input / sizeof(In) % PACK == head);

  const Part<1> own = locate_part<1, 1>(p, line, part);
  Pack<Total, 1> carry = identities<Total, 1>();
  const Index end = gc_min(p.span, (part + 1) * p.part_length);
  GC_NO_UNROLL for (Index tile = part * p.part_length; tile < end; tile += LANES * ITEMS * PACK) {
    const Index first = tile - head + (lane / WIDTH * WIDTH * ITEMS + lane % WIDTH) * PACK;
    Held packs[ITEMS];
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      packs[item] = fetch(input, input_step, takes_packs, first + item * (WIDTH * PACK), length);

    Pack<Total, PACK> running[ITEMS];
    Pack<Total, 1> before[ITEMS], through[ITEMS], in_warp = identities<Total, 1>();
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      running[item] = widen(packs[item]);
      GC_UNROLL for (int i = 1; i < PACK; ++i) running[item].at[i] = combine(running[item].at[i - 1], running[item].at[i]);
      const Scanned<1> lanes = scan_in_warp<1, LANES>(Pack<Total, 1>{{running[item].at[PACK - 1]}});
      before[item] = combine(in_warp, lanes.before);
      through[item] = combine(in_warp, lanes.through);
      in_warp = combine(in_warp, lanes.all);
    }
    const Scanned<1> warps = scan_warps<1, LANES>(in_warp);

    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      if (p.only_totals || first + item * (WIDTH * PACK) >= length) continue;
      const Total from = own.place(0, combine(carry, combine(warps.before, before[item])).at[0]);
      const Total to = own.place(0, combine(carry, combine(warps.before, through[item])).at[0]);
      Pack<Out, PACK> results;
      GC_UNROLL for (int i = 0; i < PACK; ++i)
        results.at[i] = gc_cast<Out>(advance(from, to, running[item].at[i], running[item].at[PACK - 1]));
      put(out, out_step, first + item * (WIDTH * PACK), length, results);
    }
    carry = combine(carry, warps.all);
  }
  if (p.only_totals && lane == 0 && line < p.lines) gc_store((Total*)p.totals + part * p.lines + line, carry);
}
