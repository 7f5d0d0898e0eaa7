// Takes knn's keys apart into distances and indices, a thread for each. The launch's latency bounds it.

GC_KERNEL(knn_unpack) {
  Index row = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (row >= p.query_count * p.k.value) return;
  const u64 key = p.best[row];
  const Index rank = gc_divide(row, p.k);
  const Index query = p.first_query + (Index)p.query_block * p.query_count + row;
  p.distances[query * p.distances_row + rank * p.distances_column] = gc_cast<T>(gc_bit_cast<f32>((u32)(key >> 32)));
  p.indices[query * p.indices_row + rank * p.indices_column] = (u32)key;
}
