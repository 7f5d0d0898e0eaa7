// Any write by indices, from lists that are sorted by slot. A thread takes one word of `span` entries in order, and
// applies each segment of one slot that lies wholly among them. It saves its sum of a segment that began earlier, and
// of one that goes on, and a last launch joins those. In a long list, one between them first adds up each `group` of
// spans that one segment covers. So the work is even however the indices fall, and bandwidth bounds it.

enum { SPANS, GROUPS, JOINS };

constexpr int IN_FLIGHT = 4;
typedef Vector<Sum, VEC> Sums;

GC_KERNEL(scatter_segments) {
  const Index task = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (task >= p.tasks) return;
  Index list = task;
  const Offsets<Index, 2> column = gc_offsets(p.columns, gc_divide(list, p.words));
  const Index begin = gc_divide(list, p.spans) * p.span, end = gc_min(begin + p.span, p.list), start = list * p.list;
  const auto slot_at = [&](Index entry) -> Index {
    return entry >= 0 && entry < p.list ? (i64)p.keys[start + entry] : -1;
  };
  Word* const table = (Word*)p.out + (gc_offsets(p.entries, start).of[TABLE] + column.of[TABLE]);
  // The sum of a segment that began earlier, and then that of one which goes on.
  const auto saved = [&](Index spans_on, int which) {
    return (Sum*)p.partials + (2 * ((i64)task + spans_on * p.words.value) + which) * VEC;
  };
  const auto apply = [&](Index slot, Word word, const Sums& sums) {
    GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
      word.at[lane] = gc_cast<T>(gc_cast<Sum>(word.at[lane]) + gc_cast<Sum>(p.alpha) * sums.at[lane]);
    table[slot_offset(p, slot)] = word;
  };
  const Index earlier = slot_at(begin - 1);

  // Adds the sums that `count` spans saved, which start at `first` and are `step` apart.
  const auto add_saved = [&](Sums& sums, Index first, Index count, Index step) {
    _Pragma("unroll 8") for (Index later = 0; later < count; ++later) {
      const Sums more = gc_load<VEC>(saved(first + later * step, 0));
      GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
        sums.at[lane] += more.at[lane];
    }
  };
  if (STAGE == GROUPS) {
    const bool is_covered = earlier >= 0 && earlier == slot_at(begin + gc_min((p.group - 1) * p.span, p.list - begin));
    if (begin / p.span % p.group != 0 || !is_covered || earlier == p.slot_count) return;
    Sums sums = {};
    add_saved(sums, 0, p.group, 1);
    return gc_store(saved(0, 0), sums);
  }
  if (STAGE == JOINS) {
    const Index slot = slot_at(end - 1);
    if (slot == p.slot_count || slot == earlier || slot != slot_at(end)) return;
    // The later spans that start in this segment.
    Index count = 1, step = 1;
    for (; slot_at(end + (count + step - 1) * p.span) == slot; step *= 2) count += step;
    for (step /= 2; step > 0; step /= 2) count += slot_at(end + (count + step - 1) * p.span) == slot ? step : 0;
    Sums sums = gc_load<VEC>(saved(0, 1));
    const Index ahead = gc_min(count, p.group - 1 - begin / p.span % p.group), groups = (count - ahead) / p.group;
    add_saved(sums, 1, ahead, 1);
    add_saved(sums, 1 + ahead, groups, p.group);
    add_saved(sums, 1 + ahead + groups * p.group, count - ahead - groups * p.group, 1);
    return apply(slot, table[slot_offset(p, slot)], sums);
  }

  Sums sums = {};
  GC_NO_UNROLL for (Index first = begin; first < end; first += IN_FLIGHT) {
    Index slots[IN_FLIGHT + 1], entries[IN_FLIGHT];
    GC_UNROLL for (int item = 0; item <= IN_FLIGHT; ++item)
      slots[item] = slot_at(first + item);
    GC_UNROLL for (int item = 0; item < IN_FLIGHT; ++item)
      entries[item] = start + (Index)(i64)p.order[start + gc_min(first + item, end - 1)];
    Word terms[IN_FLIGHT], olds[IN_FLIGHT];
    bool applies[IN_FLIGHT];
    GC_UNROLL for (int item = 0; item < IN_FLIGHT; ++item) {
      const Index slot = slots[item];
      applies[item] =
          first + item < end && slot != slots[item + 1] && slot != p.slot_count && (!ADDS || slot != earlier);
      if (ADDS || applies[item])
        terms[item] = source_word(p, gc_offsets(p.entries, entries[item]).of[PLAIN] + column.of[PLAIN]);
      if (ADDS && applies[item]) olds[item] = table[slot_offset(p, slot)];
    }
    GC_UNROLL for (int item = 0; item < IN_FLIGHT; ++item) {
      if (!ADDS && applies[item]) table[slot_offset(p, slots[item])] = terms[item];
      if (!ADDS || first + item >= end) continue;
      GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
        sums.at[lane] += gc_cast<Sum>(terms[item].at[lane]);
      if (slots[item] == slots[item + 1] && first + item < end - 1) continue;
      if (applies[item]) apply(slots[item], olds[item], sums);
      else gc_store(saved(0, slots[item] != earlier), sums);
      sums = {};
    }
  }
}
