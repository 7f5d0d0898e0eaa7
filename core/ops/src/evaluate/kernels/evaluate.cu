// A typed expression, a thread to an element. It moves no vectors, so finding each operand's offset bounds it.

GC_KERNEL(evaluate) {
  const Index position = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (position >= p.count) return;
  NODES
  p.out[gc_offsets(p.walk, position).of[0]] = RESULT;
}
