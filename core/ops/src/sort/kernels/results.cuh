// Where the sort kernels store an entry: in the workspace for the next launch, or unpacked into the outputs.

typedef Entry<WORDS> Ranked;

GC_INLINE const gc_stored<Ranked>* row_of(const Params& p, Index line) {
  return (const gc_stored<Ranked>*)p.from + (i64)line * p.from_length;
}

GC_INLINE void store_entry(const Params& p, Index line, Index position, Ranked entry) {
  if (!p.is_last) {
    ((gc_stored<Ranked>*)p.to)[(i64)line * p.to_length + position] = entry;
    return;
  }
  const Offsets<Index, 3> starts = gc_offsets(p.starts, line);
  T value;
  if (!Keys<T>::decode(entry.key(), p.descending, value))
    value = p.input[starts.of[0] + (Index)entry.index() * p.input_step];
  p.values[starts.of[1] + position * p.values_step] = value;
  p.indices[starts.of[2] + position * p.indices_step] = entry.index();
}
