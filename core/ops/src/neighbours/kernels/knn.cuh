// What knn's kernels share. METRIC is numbered as in call.rs. A call goes by blocks of batches, queries and points.

constexpr int EUCLIDEAN = 0, COSINE = 1, INNER_PRODUCT = 2;

GC_INLINE f32 not_a_number() { return gc_bit_cast<f32>(0x7fc00000u); }
GC_INLINE f32 infinity() { return gc_bit_cast<f32>(0x7f800000u); }

// For a batch of this block: in the queries, the points, the distances and the indices.
GC_INLINE Offsets<Index, 4> batch_offsets(const Params& p, Index batch) {
  return gc_offsets(p.batches, p.first_batch + (Index)p.batch_block * p.batch_count + batch);
}
GC_INLINE Index first_point(const Params& p) { return p.first_point + (Index)p.point_block * p.point_count; }
GC_INLINE const Point* point_row(const Params& p, Index batch, Index point) {
  return p.points + (batch_offsets(p, batch).of[1] + (first_point(p) + point) * p.points_row);
}

// The same for one of its queries.
GC_INLINE Offsets<Index, 4> query_offsets(const Params& p, Index batch, Index query) {
  Offsets<Index, 4> offsets = gc_offsets(p.rows, p.first_query + (Index)p.query_block * p.query_count + query);
  GC_UNROLL for (int i = 0; i < 4; ++i)
    offsets.of[i] += batch_offsets(p, batch).of[i];
  return offsets;
}

// Four features, or zeros past the end.
template <int VEC, class Element>
GC_INLINE Vector<f32, 4> load_features(const Params& p, const Element* row, Index stride, Index first) {
  if constexpr (VEC > 1) return gc_convert<f32>(gc_load<4>(row + first));
  Vector<f32, 4> values = {};
  GC_UNROLL for (int i = 0; i < 4; ++i)
    if (first + i < p.features) values.at[i] = gc_cast<f32>(row[(first + i) * stride]);
  return values;
}

// A candidate is its score and then its index, as a key of 64 bits. The nearest has the least, and NaN is last.
constexpr i64 NO_KEY = ~0ull >> 1;

GC_INLINE i32 in_order(i32 bits) { return bits < 0 ? bits ^ 0x7fffffff : bits; }
GC_INLINE i64 key_of(f32 score, u32 index) {
  const i32 bits = score == 0 ? 0 : gc_bit_cast<i32>(score == score ? score : not_a_number());
  return (u64)(u32)in_order(bits) << 32 | index;
}
GC_INLINE f32 score_in(i64 key) { return gc_bit_cast<f32>(in_order(key >> 32)); }

// The filter multiplies rows of f16 that have this length.
constexpr f32 SCALED_LENGTH = 0x1p10f;
// Covers every rounding to f32 in a bound, and that of the scores as they are ranked.
constexpr f32 ROUNDING = 0x1p-19f;

// A pair's bounds are those of the point's `offset` plus the product of the rows and of both `factor`s. A query's
// `offset` is how far past its k-th bound a point must be to be ruled out. A row that cannot be bounded has NaN.
struct alignas(8) RowStats {
  f32 factor, offset;
};
