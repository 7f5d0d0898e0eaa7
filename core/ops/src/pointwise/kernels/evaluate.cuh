// Applies FORMULA to one element of each operand. TENSORS(X) and NUMBERS(X) list the operands' names.

#define VECTOR_OF(name) Vector<name##_stored, VEC> name;
struct Vectors {
  TENSORS(VECTOR_OF)
};

namespace formula {

GC_INLINE T pick(bool mask, T x, T y) { return mask ? x : y; }

#define FROM_VECTOR(name) const auto name = gc_cast<name##_used>(gc_cast<name##_rounded>(vectors.name.at[lane]));
#define FROM_PARAMS(name) const T name = gc_cast<T>(p.name);

template <class Numbers> GC_INLINE Vector<Out, VEC> evaluate(const Numbers& p, const Vectors& vectors) {
  Vector<Out, VEC> results;
  NUMBERS(FROM_PARAMS);
  GC_UNROLL for (int lane = 0; lane < VEC; ++lane) {
    TENSORS(FROM_VECTOR)
    results.at[lane] = gc_cast<Out>(gc_cast<Result, T>(FORMULA));
  }
  return results;
}

} // namespace formula
