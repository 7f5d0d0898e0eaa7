// Prefilters a long part of a line before it is sorted. Split it into groups of neighbours: its best `kept` elements
// lie in the `kept` groups that have the best extremes. So only one entry for each group, and then those groups'
// members, go through a sorting network.

// Groups of GROUP elements that start on vectors, so the first may reach back before `begin`.
struct Groups {
  const T* input;
  Index start, begin, end;
};

GC_INLINE Groups groups_of(const T* input, Index begin, Index end) {
  return {input, begin - (Index)((u64)(input + begin) / sizeof(T) % VEC), begin, end};
}

GC_COLD Keys<T>::Key best_at_edge(const T* input, Index first, Index last, bool descending) {
  Keys<T>::Key key = Keys<T>::LAST;
  GC_UNROLL for (int i = 0; i < GROUP; ++i)
    key = gc_min(key, Keys<T>::of(input[gc_min(first + i, last)], descending));
  return key;
}

// A group's best key and its number. Groups are in the order of their members, so ties still go to the lower index.
GC_INLINE Ranked best_of_group(const Params& p, const Groups& groups, Index number) {
  const Index first = groups.start + number * GROUP;
  if (first >= groups.end) return Ranked::worst();
  if (first < groups.begin || first + GROUP > groups.end) {
    const Index last = gc_min(first + GROUP, groups.end) - 1;
    return Ranked::of(best_at_edge(groups.input, gc_max(first, groups.begin), last, p.descending), number);
  }
  Keys<T>::Key key = Keys<T>::LAST;
  GC_UNROLL for (int i = 0; i < GROUP; i += VEC) {
    const Vector<T, VEC> vector = gc_load<VEC>(groups.input + first + i);
    GC_UNROLL for (int j = 0; j < VEC; ++j)
      key = gc_min(key, Keys<T>::of(vector.at[j], p.descending));
  }
  return Ranked::of(key, number);
}

// The element at `position` among the members of the `chosen` groups. A part may have fewer groups than are kept.
GC_INLINE Ranked member(const Params& p, const Groups& groups, const u32* chosen, Index position) {
  const u32 number = gc_min<u32>(chosen[gc_min<Index>(position / GROUP, p.kept.value - 1)], p.groups);
  const Index index = groups.start + (Index)number * GROUP + position % GROUP;
  const T value = groups.input[gc_max(gc_min(index, groups.end - 1), groups.begin)];
  const bool exists = position < p.kept.value * GROUP && index >= groups.begin && index < groups.end;
  return exists ? Ranked::of(Keys<T>::of(value, p.descending), index) : Ranked::worst();
}
