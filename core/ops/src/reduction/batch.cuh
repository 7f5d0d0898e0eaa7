// What every method builds on. A method defines a `State` of whole words, and:
//   identity(p)                   the state of no elements
//   summarise(p, batch, position) the state of a batch, whose element i is the position(i)-th of its result
//   merge(a, b)                   the state of two sets of elements, which may interleave
//   finish(p, state, first, last) writes the result to the first and last output, which may be the same one

// The elements that a thread has loaded at once, in order. The first is always there.
template <int N> struct Batch { Acc at[N]; bool has[N]; };

template <class From> GC_INLINE Acc widen(From element) { return gc_cast<Acc>(gc_cast<Rounded>(element)); }
template <class To, class From> GC_INLINE void put(To* to, From value) { *to = gc_cast<To>(value); }

GC_INLINE Acc larger(Acc a, Acc b) { return (a > b) | (a != a) ? a : b; }
GC_INLINE Acc smaller(Acc a, Acc b) { return (a < b) | (a != a) ? a : b; }
