// Loads, evaluates and stores VEC neighbours along the last dimension. The planner lists each tensor as
// X(name, is_vectorized, offset, step), and in KEPT each node that an output or a reduction takes.

struct Place {
  Index at[RANK];
};

// Sets the indices along the dimensions from FIRST up to END.
template <int FIRST, int END> GC_INLINE void locate(const Params& p, Index position, Place& place) {
  GC_UNROLL for (int dim = END - 1; dim >= FIRST; --dim)
    place.at[dim] = dim > FIRST ? gc_divide(position, p.dims[dim].size) : position;
}

#define HOLD(name, ...) gc_held<name##_stored, VEC> name;
struct Held {
  INPUTS(HOLD)
};

#define FIELD(name, type, ...) type name;
struct Kept {
  KEPT(FIELD)
};
struct Totals {
  REDUCTIONS(FIELD)
};

template <bool VECTORIZED, class S> GC_INLINE gc_held<S, VEC> fetch(const S* from, Index step) {
  if constexpr (VECTORIZED) return gc_hold<VEC>(from);
  Vector<S, VEC> vector;
  GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
    vector.at[lane] = from[lane * step];
  return gc_bit_cast<gc_held<S, VEC>>(vector);
}

#define FETCH(name, is_vectorized, offset, step) held.name = fetch<is_vectorized>(p.name + (offset), step);
GC_INLINE Held load(const Params& p, const Place& place) {
  Held held;
  INPUTS(FETCH)
  return held;
}

template <class S> GC_INLINE S element(const gc_held<S, VEC>& held, int lane) {
  return gc_bit_cast<Vector<S, VEC>>(held).at[lane];
}

// The compiler drops the nodes that a caller has no use for, such as those that wait for a later total.
#define KEEP(name, type, node) node,
GC_INLINE Kept evaluate(const Params& p, const Place& place, const Held& held, const Totals& totals, int lane) {
  NODES
  return {KEPT(KEEP)};
}

template <bool VECTORIZED, class S> GC_INLINE void put(S* to, Index step, const Vector<S, VEC>& vector) {
  if constexpr (VECTORIZED) gc_store(to, vector);
  else {
    GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
      to[lane * step] = vector.at[lane];
  }
}

#define DECLARE(name, ...) Vector<name##_stored, VEC> name;
#define GATHER(name, ...) name.at[lane] = kept.name;
#define PUT(name, is_vectorized, offset, step) put<is_vectorized>(p.name + (offset), step, name);
GC_INLINE void store(const Params& p, const Place& place, const Held& held, const Totals& totals) {
  OUTPUTS(DECLARE);
  GC_UNROLL for (int lane = 0; lane < VEC; ++lane) {
    const Kept kept = evaluate(p, place, held, totals, lane);
    OUTPUTS(GATHER)
  }
  OUTPUTS(PUT)
}
