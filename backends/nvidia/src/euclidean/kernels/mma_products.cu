// 128 x 128 distances, on sm_80 and later. Each of four warps takes 64 x 64 with the mma instruction, whose rate bounds
// it. Two blocks share an SM, so one multiplies while the other writes.

// sums += a (16 x 16) times one half of b (16 x 8).
GC_INLINE void multiply_add(f32 (&sums)[4], const Words& a, const Words& b, int half) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[2 * half]), "r"(b.at[2 * half + 1]));
}

GC_INLINE Words load_x2(const Words* from) {
  Words b;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(b.at[0]), "=r"(b.at[1]), "=r"(b.at[2]), "=r"(b.at[3])
               : "r"((u32)__cvta_generic_to_shared(from))
               : "memory");
  return b;
}

GC_RESIDENT_KERNEL(euclidean_mma_products, 2) {
  const int lane = threadIdx.x % LANES, warp_down = threadIdx.x / LANES / 2 * 64,
            warp_across = threadIdx.x / LANES % 2 * 64;
  const Tile tile = begin(p);
  f32 dots[4][4][8] = {};
  GC_NO_UNROLL for (Index step = 0; step < p.steps; ++step) {
    await_own_copies();
    __syncthreads();
    const Words* stage = stages + (u32)step % STAGES * STAGE_VECTORS + lane;
    Words a[4][PARTS], b[PARTS];
    GC_UNROLL for (int i = 0; i < 4; ++i) GC_UNROLL
      for (int part = 0; part < PARTS; ++part) a[i][part] = stage[part * X1_PART + (warp_down / 16 + i) * LANES];
    GC_UNROLL for (int j = 0; j < 4; ++j) {
      GC_UNROLL for (int part = 0; part < PARTS; ++part)
        b[part] = load_x2(stage + PARTS * X1_PART + part * X2_PART + (warp_across / 16 + j) * LANES);
      // Issued here, the copy overlaps with multiplications that are already queued.
      if (j == 1) prefetch_stage(p, tile, step + STAGES - 1);
      GC_UNROLL for (int half = 0; half < 2; ++half) {
        f32 sums[4][4] = {};
        GC_UNROLL for (int part = 0; part < PARTS; ++part) GC_UNROLL
          for (int i = 0; i < 4; ++i) multiply_add(sums[i], a[i][part], b[part ^ 1], half);
        GC_UNROLL for (int part = 0; part < PARTS; part += 2) GC_UNROLL
          for (int i = 0; i < 4; ++i) multiply_add(sums[i], a[i][part], b[part], half);
        GC_UNROLL for (int i = 0; i < 4; ++i) GC_UNROLL
          for (int r = 0; r < 4; ++r) dots[i][j][4 * half + r] += sums[i][r];
      }
    }
  }
  epilogue(p, tile, warp_down, warp_across, dots);
}
