// select_scatter in one masked pass, a core to an element. Each position splits into what is before the dimension,
// at it and after it, and the middle part picks the source. Memory bandwidth bounds it.

GC_KERNEL(kunlunxin_select_scatter) {
  const Index position = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (position >= p.count) return;
  Index before = position;
  const Index after = gc_divide(before, p.after), at = gc_divide(before, p.along);
  p.out[position] = at == p.index ? p.src[before * p.after.value + after] : p.input[position];
}
