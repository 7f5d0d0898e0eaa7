// searchsorted and isin, a thread for each value. In a sorted list it is a binary search, which the latency of its
// loads bounds; a short list of isin's is read from end to end.

enum { LOWER_BOUND, UPPER_BOUND, PRESENT, ABSENT };

template <class V> GC_INLINE Compared promoted(V value) { return gc_cast<Compared>(gc_cast<Promoted>(value)); }

GC_KERNEL(search) {
  const Index position = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (position >= p.count) return;
  const Compared value = promoted(values_at(position));
  Index list = position;
  gc_divide(list, p.per_list);
  const auto entry = [&](Index at) { return promoted(lists_at(list * p.length + at)); };

  Index low = 0, high = p.length;
  if constexpr (IS_SORTED) {
    while (low < high) {
      const Index middle = low + (high - low) / 2;
      const Compared other = entry(middle);
      if (other < value || (ANSWER == UPPER_BOUND && other == value) || value != value) low = middle + 1;
      else high = middle;
    }
  } else {
    while (low < high && entry(low) != value) ++low;
  }
  Index answer = low;
  if constexpr (ANSWER >= PRESENT) answer = (low < p.length && entry(low) == value) == (ANSWER == PRESENT);
  p.out[gc_offsets(p.walk, position).of[0]] = gc_cast<Out>(answer);
}
