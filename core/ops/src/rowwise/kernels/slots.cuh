// What a formula is written with. Each formula defines:
//   Summary    what is known of some of a row's elements, in at most four numbers. See also empty_summary().
//   summarize  the Summary of the `count` elements that each(visit) reaches, where reduce(value, combine) joins
//              the threads that share them
//   merge      the Summary of two parts together
//   finalize   the Row that a whole row's Summary comes to, whose `first` and `second` go in those slots
//   apply      an element's Results
// A formula that sums squares also defines what rescale.cuh asks of it.

enum Slot { INPUT, OTHER, WEIGHT, ADDEND, MEAN, RSTD, OUT, SUM, FIRST, SECOND, SLOTS };
enum Access { ABSENT, VECTORIZED, REPEATED, SCATTERED };
constexpr int ACCESS[SLOTS] = {ACCESSES};
template <int SLOT> constexpr bool HAS = ACCESS[SLOT] != ABSENT;

// An absent weight or rstd is 1, and anything else that is absent is -0, the identity of addition.
// A formula that sums squares multiplies the input by `inverse_scale` first.
struct Element {
  T input, other, weight, addend, inverse_scale = 1;
};
struct SavedStats {
  T mean, rstd;
};
struct Results {
  T out, sum;
};

struct Pair {
  T a, b;
};
GC_INLINE T plus(T x, T y) { return x + y; }
GC_INLINE Pair plus(Pair x, Pair y) { return {x.a + y.a, x.b + y.b}; }
#define ADD [](auto x, auto y) { return plus(x, y); }

template <class F> GC_INLINE F larger(F x, F y) {
  if constexpr (sizeof(F) == 4) return fmaxf(x, y);
  else return fmax(x, y);
}
