// What the kernels call in place of a formula's own functions. If it sums squares, then the rare row whose sum is out
// of range is summarised again from its registers, divided by a power of two. Such a formula also defines:
//   squared_value  what it squares of an element
//   size_of        a Summary's sum of squares
//   rescaled       the Summary of the same elements times a ratio
// and its `finalize` also takes that power of two and its reciprocal.
//
// any(flag) says whether the flag is set in any of the threads that must call `reduce` together.

#if RESCALES

typedef Scaled<Summary, T> Partial;

GC_INLINE Partial empty_partial() { return {empty_summary(), 1}; }

// Beside any usual eps, squares that underflow do not matter.
GC_INLINE bool is_out_of_range(const Params& p, Summary summary) {
  const T lowest = p.eps < SafeSums<T>::lowest ? SafeSums<T>::lowest : 0;
  return !(size_of(summary) >= lowest && size_of(summary) <= SafeSums<T>::highest);
}

template <class Each, class Reduce>
GC_INLINE Partial summarize_scaled(const Params& p, Each each, Reduce reduce, SavedStats saved, T count,
                                   bool is_needed) {
  T largest = gc_fast_sqrt(larger(p.eps, T(0)));
  each([&](Element e) { largest = larger(largest, gc_abs(squared_value(e))); });
  largest = reduce(largest, [](T x, T y) { return larger(x, y); });
  const T scale = is_needed && depends_on_scale(largest) ? scale_for(largest) : 1,
          inverse_scale = gc_fast_reciprocal(scale);
  const auto each_scaled = [&](auto visit) {
    each([&](Element e) { visit({e.input, e.other, e.weight, e.addend, inverse_scale}); });
  };
  return {summarize(each_scaled, reduce, saved, count), scale};
}

GC_INLINE Partial merge(Partial x, Partial y) {
  unify_scales(x, y, true, [](Summary s) { return size_of(s); }, [](Summary s, T ratio) { return rescaled(s, ratio); });
  return {merge(x.summary, y.summary), x.scale};
}

GC_INLINE Row finalize(const Params& p, Partial partial, SavedStats saved) {
  return finalize(p, partial.summary, saved, partial.scale, gc_fast_reciprocal(partial.scale));
}

#else

typedef Summary Partial;

GC_INLINE Partial empty_partial() { return empty_summary(); }

#endif

#define NO_REDUCE [](auto value, auto) { return value; }

// Of `count` elements that one thread holds.
template <class Each> GC_INLINE Partial summarize_part(const Params& p, Each each, SavedStats saved, T count) {
  const Summary summary = summarize(each, NO_REDUCE, saved, count);
#if RESCALES
  return is_out_of_range(p, summary) ? summarize_scaled(p, each, NO_REDUCE, saved, count, true) : Partial{summary, 1};
#else
  return summary;
#endif
}

// Of a row that its threads hold all of.
template <class Each, class Reduce, class Any>
GC_INLINE Row finalize_row(const Params& p, Each each, Reduce reduce, Any any, SavedStats saved) {
  const Summary summary = summarize(each, reduce, saved, T(p.width));
#if RESCALES
  const bool is_needed = is_out_of_range(p, summary);
  if (any(is_needed)) return finalize(p, summarize_scaled(p, each, reduce, saved, T(p.width), is_needed), saved);
#endif
  return finalize(p, summary, saved);
}
