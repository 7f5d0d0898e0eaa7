// 128 x 256 distances, on sm_90. Each of two groups of four warps takes 64 rows with the wgmma instruction, half of the
// columns at a time, and adds up one half while the other group multiplies. The tensor cores and L2 bound it together.

#define EIGHT(n)                                                                                                \
  "+f"(sums[n]), "+f"(sums[n + 1]), "+f"(sums[n + 2]), "+f"(sums[n + 3]), "+f"(sums[n + 4]), "+f"(sums[n + 5]), \
      "+f"(sums[n + 6]), "+f"(sums[n + 7])
#define SUMS EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24), EIGHT(32), EIGHT(40), EIGHT(48), EIGHT(56)
#define TEN(n) "%" #n "0, %" #n "1, %" #n "2, %" #n "3, %" #n "4, %" #n "5, %" #n "6, %" #n "7, %" #n "8, %" #n "9, "

// Queues sums = a (64 x 16) times the 128 rows of x2 at `b`, plus the sums so far if it ADDS.
template <bool ADDS> GC_INLINE void multiply(f32 (&sums)[64], const Words& a, const Words* b) {
  // In units of 16 bytes: the address, the step to the next 8 features, and the step to the next 8 rows.
  const u64 descriptor = (u32)__cvta_generic_to_shared(b) >> 4 | 8ull << 16 | 16ull << 32;
  asm volatile(
      "{\n.reg .pred adds;\nsetp.ne.b32 adds, %69, 0;\nwgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" TEN()
          TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) "%60, %61, %62, %63}, {%64, %65, %66, %67}, %68, adds, 1, 1, 0;\n}"
      : SUMS
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "l"(descriptor), "n"((int)ADDS)
      : "memory");
}

GC_RESIDENT_KERNEL(euclidean_wgmma_products, 1) {
  const Tile tile = begin(p);
  f32 dots[1][16][8] = {}, sums[64] = {};
  GC_NO_UNROLL for (Index step = 0; step < p.steps; ++step) {
    await_own_copies();
    // The instruction reads shared memory by a path of its own.
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    const Words* stage = stages + (u32)step % STAGES * STAGE_VECTORS;
    Words a[PARTS];
    GC_UNROLL for (int part = 0; part < PARTS; ++part)
      a[part] = stage[part * X1_PART + threadIdx.x];
    GC_UNROLL for (int half = 0; half < 2; ++half) {
      const Words* b = stage + PARTS * X1_PART + half * (X2_PART / 2);
      asm volatile("wgmma.fence.sync.aligned;" : SUMS::"memory");
      multiply<false>(sums, a[0], b + X2_PART);
      GC_UNROLL for (int part = 1; part < PARTS; ++part)
        multiply<true>(sums, a[part], b + (part ^ 1) * X2_PART);
      GC_UNROLL for (int part = 0; part < PARTS; part += 2)
        multiply<true>(sums, a[part], b + part * X2_PART);
      asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
      if (half == 0) prefetch_stage(p, tile, step + STAGES - 1);
      asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");
      GC_UNROLL for (int i = 0; i < 64; ++i)
        dots[0][8 * half + i / 8][i % 8] += sums[i];
    }
  }
  epilogue(p, tile, threadIdx.x / LANES * 16, 0, dots);
}
