// Any write by indices, with no atomics. A block owns a group of lists, a tile of columns and a part of the slots.
// It scans its lists, keeps the entries whose slots it owns, and sorts them by destination and then by position in the
// list. One thread then takes each destination's word through its entries in order.
//
// Bandwidth bounds long rows. Short ones are bound by the scan, which every part repeats, so long lists go to
// scatter_segments.cu. Slots go to parts round-robin, as frequent slots are often close.

constexpr int CAPACITY = 2048, STEP = CAPACITY / 2, SCANNED = STEP / THREADS, IN_FLIGHT = 4;

struct BlockWork {
  Index first_list, first_word, part;
};

// From the highest bits down: the slot, the list within the group, and the position in the list.
typedef u64 Key;
GC_INLINE Key destination(const Params& p, Key key) { return key >> p.list_bits; }
GC_INLINE Index low_bits(u64 value, int bits) { return value & ((1ull << bits) - 1); }

GC_INLINE auto entry_offsets(const Params& p, const BlockWork& work, Key key) {
  const Index list = work.first_list + low_bits(destination(p, key), p.group_bits);
  return gc_offsets(p.entries, list * p.list.value + low_bits(key, p.list_bits));
}

GC_INLINE void start(const Params& p, const BlockWork& work) {
  const i64 count = 1ll << (p.group_bits + p.owned_bits + p.tile_bits);
  for (i64 first = threadIdx.x; first < count; first += THREADS * IN_FLIGHT) {
    Word words[IN_FLIGHT] = {};
    Index at[IN_FLIGHT] = {};
    bool inside[IN_FLIGHT];
    GC_UNROLL for (int item = 0; item < IN_FLIGHT; ++item) {
      const i64 task = first + item * THREADS;
      const Index word = work.first_word + low_bits(task, p.tile_bits);
      const Index owned = low_bits(task >> p.tile_bits, p.owned_bits);
      const Index slot =
          ((owned >> p.granule_bits << p.part_bits | work.part) << p.granule_bits) | low_bits(owned, p.granule_bits);
      const Index list = work.first_list + (Index)(task >> (p.tile_bits + p.owned_bits));
      inside[item] = task < count && word < p.words && slot < p.slot_count && list < p.batch;
      if (inside[item])
        at[item] = gc_offsets(p.entries, list * p.list.value).of[TABLE] + slot_offset(p, slot) +
                   gc_offsets(p.columns, word).of[TABLE];
    }
    // What is outside loads the first word, as a branch between the loads would make each wait for the last.
    if (!p.from_zeros) {
      GC_UNROLL for (int item = 0; item < IN_FLIGHT; ++item)
        words[item] = ((const Word*)p.input)[at[item]];
    }
    GC_UNROLL for (int item = 0; item < IN_FLIGHT; ++item)
      if (inside[item]) ((Word*)p.out)[at[item]] = words[item];
  }
}

// A bitonic network whose every exchange puts the smaller key first, so that `count` need not be a power of two.
GC_INLINE void sort(Key* keys, int count) {
  for (int half = 1; half < count; half *= 2) {
    for (int apart = half; apart > 0; apart /= 2) {
      for (int pair = threadIdx.x;; pair += THREADS) {
        const int low = 2 * pair - (pair & (apart - 1)), high = low ^ (apart == half ? 2 * half - 1 : apart);
        if (low >= count) break;
        if (high >= count) continue;
        const Key a = keys[low], b = keys[high];
        if (b < a) {
          keys[low] = b;
          keys[high] = a;
        }
      }
      __syncthreads();
    }
  }
}

// `word` plus one column of the entries that have the same destination as the first of `keys`.
GC_INLINE Word add_run(const Params& p, const BlockWork& work, const Key* keys, int count, Index column, Word word) {
  const auto term = [&](int at) { return source_word(p, entry_offsets(p, work, keys[at]).of[PLAIN] + column); };
  const auto belongs = [&](int at) { return at < count && destination(p, keys[at]) == destination(p, keys[0]); };
  const Sum alpha = gc_cast<Sum>(p.alpha);
  Word terms[IN_FLIGHT] = {term(0)};
  Sum sums[VEC];
  GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
    sums[lane] = gc_cast<Sum>(word.at[lane]) + alpha * gc_cast<Sum>(terms[0].at[lane]);
  GC_NO_UNROLL for (int first = 1; belongs(first); first += IN_FLIGHT) {
    int taken = 1;
    GC_UNROLL for (int item = 1; item < IN_FLIGHT; ++item)
      taken += belongs(first + item);
    GC_UNROLL for (int item = 0; item < IN_FLIGHT; ++item)
      terms[item] = term(first + gc_min(item, taken - 1));
    GC_UNROLL for (int item = 0; item < IN_FLIGHT; ++item) {
      GC_UNROLL for (int lane = 0; lane < VEC; ++lane) {
        const Sum sum = sums[lane] + alpha * gc_cast<Sum>(terms[item].at[lane]);
        sums[lane] = item < taken ? sum : sums[lane];
      }
    }
  }
  GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
    word.at[lane] = gc_cast<T>(sums[lane]);
  return word;
}

GC_INLINE void apply(const Params& p, const BlockWork& work, const Key* keys, int count) {
  for (int task = threadIdx.x; task < count << p.tile_bits; task += THREADS) {
    // A sum is made from a destination's first entry, and otherwise only its last one counts.
    const int at = task >> p.tile_bits, beside = ADDS ? at - 1 : at + 1;
    const Index word = work.first_word + low_bits(task, p.tile_bits);
    const Key key = keys[at];
    if (word >= p.words || (beside >= 0 && beside < count && destination(p, keys[beside]) == destination(p, key)))
      continue;
    const auto entry = entry_offsets(p, work, key);
    const Offsets<Index, 2> column = gc_offsets(p.columns, word);
    Word* to =
        (Word*)p.out + (entry.of[TABLE] + slot_offset(p, destination(p, key) >> p.group_bits) + column.of[TABLE]);
    if constexpr (ADDS) *to = add_run(p, work, keys + at, count - at, column.of[PLAIN], *to);
    else *to = source_word(p, entry.of[PLAIN] + column.of[PLAIN]);
  }
}

GC_KERNEL(scatter) {
  __shared__ Key keys[CAPACITY];
  Index group = GC_BLOCK >> p.part_bits;
  const Index tile = gc_divide(group, p.tiles);
  const BlockWork work = {group << p.group_bits, tile << p.tile_bits, low_bits(GC_BLOCK, p.part_bits)};
  if (p.starts && (p.from_zeros || p.input != p.out)) start(p, work);

  const Index entries = gc_min<Index>(p.batch - work.first_list, 1 << p.group_bits) * p.list.value;
  int count = 0;
  for (Index step = 0; step < entries; step += STEP) {
    const Index first = step + (Index)threadIdx.x;
    Indices indices[SCANNED];
    GC_UNROLL for (int item = 0; item < SCANNED; ++item) {
      const Index entry = work.first_list * p.list.value + gc_min<Index>(first + item * THREADS, entries - 1);
      indices[item] = load_indices(p, gc_offsets(p.entries, entry));
    }
    Index slots[SCANNED];
    int mine = 0;
    GC_UNROLL for (int item = 0; item < SCANNED; ++item) {
      const Index slot = first + item * THREADS < entries ? slot_of(p, indices[item]) : -1;
      slots[item] = slot != p.skipped && low_bits(slot >> p.granule_bits, p.part_bits) == work.part ? slot : -1;
      mine += slots[item] >= 0;
    }
    int at = count;
    at += sum_before(mine, count);
    GC_UNROLL for (int item = 0; item < SCANNED; ++item) {
      if (slots[item] < 0) continue;
      Index list = first + item * THREADS;
      const Index position = gc_divide(list, p.list);
      keys[at++] = ((Key)slots[item] << p.group_bits | list) << p.list_bits | position;
    }
    __syncthreads();
    if (count + STEP <= CAPACITY && step + STEP < entries) continue;
    // The order matters only if two different values can meet.
    if (!FILLS && p.list.value > 1) sort(keys, count);
    apply(p, work, keys, count);
    count = 0;
  }
}
