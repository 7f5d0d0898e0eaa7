// Applies FORMULA to one element of each operand. TENSORS(X) and NUMBERS(X) list the operands' names.

#define PACK_OF(name) Pack<name##_stored, PACK> name;
struct Packs { TENSORS(PACK_OF) };

namespace formula {

GC_INLINE T select(bool condition, T x, T y) { return condition ? x : y; }
GC_INLINE T pick(bool mask, T x, T y) { return mask ? x : y; }

#define FROM_PACK(name) const auto name = gc_cast<name##_used>(gc_cast<name##_rounded>(packs.name.at[lane]));
#define FROM_PARAMS(name) const T name = gc_cast<T>(p.name);

GC_INLINE Pack<Out, PACK> evaluate(const Params& p, const Packs& packs) {
  Pack<Out, PACK> results;
  NUMBERS(FROM_PARAMS)
  GC_UNROLL for (int lane = 0; lane < PACK; ++lane) {
    TENSORS(FROM_PACK)
    results.at[lane] = gc_cast<Out>(gc_cast<Result, T>(FORMULA));
  }
  return results;
}

}  // namespace formula
