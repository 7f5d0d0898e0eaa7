// What the kernels call in place of a formula's own functions. If it sums squares, then the rare row whose sum is out
// of range is summarised again from its registers, divided by a power of two. Such a formula also defines:
//   squared_value  what it squares of an element
//   size_of        a Summary's sum of squares
//   rescaled       the Summary of the same elements times a ratio
// and its `conclude` also takes that power of two and its reciprocal.
//
// any(flag) says whether the flag is set in any of the threads that must call `reduce` together.

#if RESCALES

typedef Scaled<Summary, T> Partial;

GC_INLINE Partial no_elements() { return {nothing(), 1}; }

// What underflows does not count beside any usual eps.
GC_INLINE bool is_out_of_range(const Params& p, Summary summary) {
  const T lowest = p.eps < SafeSums<T>::lowest ? SafeSums<T>::lowest : 0;
  return !(size_of(summary) >= lowest && size_of(summary) <= SafeSums<T>::highest);
}

template <class Each, class Reduce>
GC_INLINE Partial summarize_scaled(const Params& p, Each each, Reduce reduce, Given given, T count, bool is_needed) {
  T largest = gc_fast_sqrt(larger(p.eps, T(0)));
  each([&](Element e) { largest = larger(largest, gc_abs(squared_value(e))); });
  largest = reduce(largest, [](T x, T y) { return larger(x, y); });
  const T unit = is_needed && depends_on_unit(largest) ? unit_for(largest) : 1, scale = gc_fast_reciprocal(unit);
  const auto each_scaled = [&](auto visit) {
    each([&](Element e) { visit({e.input, e.other, e.weight, e.addend, scale}); });
  };
  return {summarize(each_scaled, reduce, given, count), unit};
}

GC_INLINE Partial merge(Partial x, Partial y) {
  share_unit(x, y, true, [](Summary s) { return size_of(s); }, [](Summary s, T ratio) { return rescaled(s, ratio); });
  return {merge(x.summary, y.summary), x.unit};
}

GC_INLINE Row conclude(const Params& p, Partial partial, Given given) {
  return conclude(p, partial.summary, given, partial.unit, gc_fast_reciprocal(partial.unit));
}

#else

typedef Summary Partial;

GC_INLINE Partial no_elements() { return nothing(); }

#endif

#define ALONE [](auto value, auto) { return value; }

// Of `count` elements that one thread holds.
template <class Each> GC_INLINE Partial summarize_part(const Params& p, Each each, Given given, T count) {
  const Summary summary = summarize(each, ALONE, given, count);
#if RESCALES
  return is_out_of_range(p, summary) ? summarize_scaled(p, each, ALONE, given, count, true) : Partial{summary, 1};
#else
  return summary;
#endif
}

// Of a row that its threads hold all of.
template <class Each, class Reduce, class Any>
GC_INLINE Row conclude_row(const Params& p, Each each, Reduce reduce, Any any, Given given) {
  const Summary summary = summarize(each, reduce, given, T(p.width));
#if RESCALES
  const bool is_needed = is_out_of_range(p, summary);
  if (any(is_needed)) return conclude(p, summarize_scaled(p, each, reduce, given, T(p.width), is_needed), given);
#endif
  return conclude(p, summary, given);
}
