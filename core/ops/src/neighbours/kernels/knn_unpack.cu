// Takes the best keys apart into distances and indices, a thread for each. Until the last block of points, the indices
// hold the keys whole. The launch's latency bounds it.

GC_KERNEL(knn_unpack) {
  Index batch = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (batch >= p.batch_count * p.query_count * p.k) return;
  const i64 key = p.best[batch];
  const Index rank = gc_divide(batch, p.ranks), query = gc_divide(batch, p.down);
  const Offsets<Index, 4> offsets = query_offsets(p, batch, query);
  const bool is_last = first_point(p) + p.point_count == p.n;
  const f32 score = METRIC == INNER_PRODUCT ? 0 - score_in(key) : score_in(key);
  p.distances[offsets.of[2] + rank * p.distances_column] = gc_cast<Query>(score);
  p.indices[offsets.of[3] + rank * p.indices_column] = is_last ? (i64)(u32)key : key;
}
