// What the attention kernels share. Heads are padded to SIZE in shared memory. The queries of all the heads that share
// one key head are the rows of one matrix, with a query's heads side by side, so that they share each tile of keys.

constexpr Acc LOG2_E = 1.4426950408889634;
constexpr bool HAS_MASK = MASK != 0, MASK_IS_BOOL = MASK == 1;

GC_INLINE Acc minus_infinity() { return gc_bit_cast<f32>(0xff800000u); }

// The batch and the key head that a block works on.
struct Head {
  Index batch, key_head;
};
GC_INLINE Head head_of(const Params& p, Index number) {
  const Index key_head = gc_divide(number, p.key_heads);
  return {number, key_head};
}

struct Query {
  Index batch, head, position;
};
GC_INLINE Query query_of(const Params& p, Head head, Index row) {
  if (!GROUPED) return {head.batch, head.key_head, row};
  const Index within = gc_divide(row, p.group);
  return {head.batch, head.key_head * p.group.value + within, row};
}

// Where the row of a Query, or the first row of a Head, starts in a tensor.
#define QUERY_ROW(tensor, query) \
  (p.tensor + ((query).batch * p.tensor##_batch + (query).head * p.tensor##_head + (query).position * p.tensor##_row))
#define KEY_ROWS(tensor, head) (p.tensor + ((head).batch * p.tensor##_batch + (head).key_head * p.tensor##_head))
#define QUERY_LINES(tensor, head, first)                   \
  [&](int line) {                                          \
    const Query query = query_of(p, head, (first) + line); \
    return QUERY_ROW(tensor, query);                       \
  }
#define KEY_LINES(tensor, head, first) \
  [&](int line) { return KEY_ROWS(tensor, head) + ((first) + line) * p.tensor##_row; }

// Makes a product into a score, which is minus infinity if the query does not see the key. The row or the key may be
// past the last. With FOLDS the scale is positive, and is left for the exponential to apply.
GC_INLINE Acc score_of(const Params& p, Acc product, Head head, Index row, Index key) {
  const Query query = query_of(p, head, gc_min(row, p.rows - 1));
  bool is_seen = key < p.keys && (!IS_CAUSAL || key <= query.position);
  if (!FOLDS) product *= p.scale;
  if constexpr (HAS_MASK) {
    const auto mask = QUERY_ROW(mask, query)[gc_min(key, p.keys - 1) * p.mask_column];
    if (MASK_IS_BOOL) is_seen &= gc_cast<bool>(mask);
    else product += gc_cast<Acc>(mask);
  }
  return is_seen ? product : minus_infinity();
}

// Whether products of rows from `row` on with keys before `end` need `score_of`.
GC_INLINE bool needs_scores(const Params& p, Head head, Index row, Index end) {
  return HAS_MASK || !FOLDS || end > p.keys || (IS_CAUSAL && end - 1 > query_of(p, head, row).position);
}

// The keys that the rows before `end` see.
GC_INLINE Index keys_seen(const Params& p, Head head, Index end) {
  return IS_CAUSAL ? gc_min(p.keys, query_of(p, head, gc_min(end, p.rows) - 1).position + 1) : p.keys;
}

#if DROPS
// As in dropout.rs.
GC_INLINE u32 mix(u32 word) {
  word = (word ^ word >> 16) * 0x85ebca6bu;
  word = (word ^ word >> 13) * 0xc2b2ae35u;
  return word ^ word >> 16;
}
GC_INLINE u32 dropout_word(const Params& p, Query query) {
  const u32 number = ((u32)query.batch * p.key_heads.value * p.group.value + query.head) * p.queries + query.position;
  return mix(mix(p.seed[0] + number * 0x9e3779b9u) ^ p.seed[p.seed_stride]);
}
GC_INLINE Acc dropout_factor(const Params& p, u32 word, Index key) {
  return (i32)(mix(word + (u32)key * 0x9e3779b9u) >> 1) < p.threshold ? 0 : p.kept_scale;
}
#else
GC_INLINE u32 dropout_word(const Params&, Query) { return 0; }
GC_INLINE Acc dropout_factor(const Params&, u32, Index) { return 1; }
#endif
