// The small tensors, each of which may be absent, and has any strides and its own dtype.

#define ELEMENT(name, position) p.name[gc_offsets(p.name##_walk, position).of[0]]
#define READ(name, position, otherwise) (p.has_##name ? gc_cast<Acc>(ELEMENT(name, position)) : Acc(otherwise))
#define WRITE(name, position, value) \
  if (p.has_##name) assign(ELEMENT(name, position), value)

template <class S> GC_INLINE void assign(S& to, Acc value) { to = gc_cast<S>(value); }

GC_INLINE Index group_of(const Params& p, Index line) {
  gc_divide(line, p.group_size);
  return line;
}
GC_INLINE Index channel_of(const Params& p, Index line) { return gc_divide(line, p.channels); }

struct Statistics {
  Acc mean, rstd;
};

// The saved or the running ones.
GC_INLINE Statistics given_statistics(const Params& p, Index group) {
  const Acc spread = READ(given_spread, group, 1);
  return {READ(given_mean, group, 0), p.is_running ? gc_rsqrt(spread + p.eps) : spread};
}
