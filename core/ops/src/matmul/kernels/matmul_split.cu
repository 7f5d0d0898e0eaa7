// Where TF32 is allowed, an f32 factor becomes three bf16 ones, end to end along the depth, which any matrix unit
// takes. Their product is high x low + low x high + high x high, and has 14 bits where TF32 has 10. A thread takes a
// vector of a padded line, and bandwidth bounds it.

GC_KERNEL(matmul_split) {
  constexpr int VEC = 8;
  Index batch = GC_BLOCK * THREADS + (Index)threadIdx.x;
  if (batch >= p.count) return;
  const Index place = gc_divide(batch, p.vectors) * VEC, line = gc_divide(batch, p.padded_lines);
  Vector<bf16, VEC> high, finite_high, low;
  GC_UNROLL for (int i = 0; i < VEC; ++i) {
    const bool is_present = line < p.lines && place + i < p.length;
    const f32 x = is_present ? p.from[batch * p.from_batch + line * p.from_line + (place + i) * p.from_place] : 0;
    // Rounding could overflow. An infinity takes no part in the small terms, where it would meet zeros.
    const f32 truncated = gc_bit_cast<f32>(gc_bit_cast<u32>(x) & 0xffff0000u);
    const bool is_finite = fabsf(x) <= Limits<f32>::largest;
    high.at[i] = gc_cast<bf16>(is_finite ? truncated : x);
    finite_high.at[i] = is_finite ? high.at[i] : bf16{};
    low.at[i] = gc_cast<bf16>(is_finite ? x - truncated : 0);
  }
  bf16* const to = p.to + (batch * p.to_batch + line * p.to_line + place);
  gc_store(to + p.low_part * p.to_part, low);
  gc_store(to + (1 - p.low_part) * p.to_part, finite_high);
  gc_store(to + 2 * p.to_part, high);
}
