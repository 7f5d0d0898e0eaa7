// Distances from the split rows. A block takes ROWS x 128 pairs and each warp 64 x 64 of them; stages of 32 features
// arrive in shared memory STAGES deep. The tensor cores bound it, or with few features writing the output does.
//
// Tensor cores truncate as they add, so they sum only one stage, small products first, and f32 additions do the rest.

constexpr int COLUMNS = 128, GROUPS = (ROWS + COLUMNS) / 16, STAGE_PACKS = GROUPS * GROUP_PACKS;
// The driver reads the size of this, and gives each block that much.
extern "C" { __device__ char gc_dynamic_shared[STAGES * STAGE_PACKS * sizeof(Words)]; }

// sums += a (16 x 16) times one half of b (16 x 8).
GC_INLINE void multiply_add(f32 (&sums)[4], const Words& a, const Words& b, int half) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[2 * half]), "r"(b.at[2 * half + 1]));
}

// Starts to copy one stage of COUNT groups, which are `stride` packs apart.
template <int COUNT> GC_INLINE void fetch(Words* to, const Words* from, Index stride) {
  GC_UNROLL for (int first = 0; first < COUNT; first += THREADS / GROUP_PACKS) {
    const u32 address = __cvta_generic_to_shared(to + first * GROUP_PACKS + threadIdx.x);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from + first * stride) : "memory");
  }
}

GC_RESIDENT_KERNEL(euclidean_products, 256 / ROWS) {
  extern __shared__ Words stages[];
  const int lane = threadIdx.x % LANES, warp_down = threadIdx.x / LANES / 2 * 64, warp_across = threadIdx.x / LANES % 2 * 64;
  Index batch = GC_BLOCK;
  const Index across = gc_divide(batch, p.across) * COLUMNS, down = gc_divide(batch, p.down) * ROWS;
  const Index first_x1 = batch * (p.padded_m + p.padded_n) + down, first_x2 = first_x1 - down + p.padded_m + across;

  const Index stride = p.steps * GROUP_PACKS;
  const Words* own = (const Words*)p.split + ((Index)threadIdx.x / GROUP_PACKS * stride + (Index)threadIdx.x % GROUP_PACKS);
  auto request = [&](Index step, int stage) {
    if (step < p.steps) {
      fetch<ROWS / 16>(stages + stage * STAGE_PACKS, own + (first_x1 / 16 * stride + step * GROUP_PACKS), stride);
      fetch<COLUMNS / 16>(stages + stage * STAGE_PACKS + ROWS / 16 * GROUP_PACKS, own + (first_x2 / 16 * stride + step * GROUP_PACKS), stride);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
  GC_UNROLL for (int stage = 0; stage < STAGES - 1; ++stage) request(stage, stage);
  __shared__ Measure measures[ROWS + COLUMNS] __attribute__((aligned(16)));
  measures[threadIdx.x] = ((const Measure*)p.measures)[first_x1 + (Index)threadIdx.x];
  if (threadIdx.x < COLUMNS) measures[ROWS + threadIdx.x] = ((const Measure*)p.measures)[first_x2 + (Index)threadIdx.x];

  f32 dots[4][4][2][4] = {};
  int stage = 0;
  GC_NO_UNROLL for (Index step = 0; step < p.steps; ++step, stage = stage + 1 == STAGES ? 0 : stage + 1) {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();
    
    const Words* x1 = stages + stage * STAGE_PACKS + warp_down / 16 * GROUP_PACKS + lane;
    const Words* x2 = stages + stage * STAGE_PACKS + (ROWS + warp_across) / 16 * GROUP_PACKS + lane;
    // The high and low parts of the first 16 features, then of the second.
    Words a[4][4], b[4];
    GC_UNROLL for (int i = 0; i < 4; ++i)
      GC_UNROLL for (int part = 0; part < 4; ++part) a[i][part] = x1[i * GROUP_PACKS + part * LANES];
    GC_UNROLL for (int j = 0; j < 4; ++j) {
      GC_UNROLL for (int part = 0; part < 4; ++part) b[part] = x2[j * GROUP_PACKS + part * LANES];
      // By now the tensor cores have work to go on with.
      if (j == 1) request(step + STAGES - 1, stage == 0 ? STAGES - 1 : stage - 1);
      GC_UNROLL for (int half = 0; half < 2; ++half) {
        f32 sums[4][4] = {};
        GC_UNROLL for (int part = 0; part < 4; ++part)
          GC_UNROLL for (int i = 0; i < 4; ++i) multiply_add(sums[i], a[i][part], b[part ^ 1], half);
        GC_UNROLL for (int part = 0; part < 4; part += 2)
          GC_UNROLL for (int i = 0; i < 4; ++i) multiply_add(sums[i], a[i][part], b[part], half);
        GC_UNROLL for (int i = 0; i < 4; ++i)
          GC_UNROLL for (int r = 0; r < 4; ++r) dots[i][j][half][r] += sums[i][r];
      }
    }
  }

  
  T* out = p.out + gc_offsets(p.batch, batch).of[2];
  Measure of_row[4][2];
  GC_UNROLL for (int i = 0; i < 8; ++i) of_row[i / 2][i % 2] = measures[warp_down + i / 2 * 16 + row_of(lane, i % 2)];
  u32 doubts = 0;
  GC_UNROLL for (int j = 0; j < 4; ++j) {
    const Index column = across + warp_across + j * 16 + lane % 4 * 4;
    const Pack<Measure, 4> of_column = gc_load<4>(measures + (ROWS + column - across));
    GC_UNROLL for (int i = 0; i < 8; ++i) {
      const Index row = down + warp_down + i / 2 * 16 + row_of(lane, i % 2);
      
      const Measure x = of_row[i / 2][i % 2];
      Pack<T, 4> distances;
      GC_UNROLL for (int c = 0; c < 4; ++c) {
        const f32 dot = dots[i / 2][j][c / 2][i % 2 * 2 + c % 2], lengths = x.square + of_column.at[c].square;
        const f32 square = fmaf(dot * of_column.at[c].unscale, -2 * x.unscale, lengths);
        const bool trusted = square >= p.trusted_share * lengths;
        if (!trusted) ++doubts;
        distances.at[c] = gc_cast<T>(gc_sqrt_normal(trusted ? square : not_a_number()));
      }
      if (row >= p.m || column >= p.n) continue;
      if (PACKED) {
        gc_store(out + (row * p.out_row + column), distances);
      } else {
        GC_UNROLL for (int c = 0; c < 4; ++c)
          if (column + c < p.n) out[row * p.out_row + (column + c) * p.out_column] = distances.at[c];
      }
    }
  }
  doubts = __reduce_add_sync(0xffffffffu, doubts);
  if (lane == 0) p.doubts[(batch * (p.padded_m / 64) + (down + warp_down) / 64) * (p.padded_n / 64) + (across + warp_across) / 64] = doubts;
}
