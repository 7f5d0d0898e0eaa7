// Centres 16 rows, scales each by a power of two, and splits it into high and low f16 parts. The warps share out the
// features, and bandwidth bounds it. A row's scale is guessed from its first features, so that it is usually read once.

constexpr int WARPS = THREADS / LANES;
// Where a row's largest scaled value may be: f16 then neither overflows nor loses what matters of the low parts.
constexpr f32 LOWEST = 0x1p5f, GUESS = 0x1p7f, HIGHEST = 0x1p15f;

struct Totals { f32 largest[2]; f64 square[2]; };

// Over the lanes and warps that share a row. Infinity and NaN win as the largest.
GC_INLINE Totals across_block(Totals mine) {
  __shared__ Totals of_warp[WARPS][LANES / 4];
  auto add = [&](Totals other) {
    GC_UNROLL for (int half = 0; half < 2; ++half)
      mine.largest[half] = gc_max_magnitude(mine.largest[half], other.largest[half]), mine.square[half] += other.square[half];
  };
  add(gc_shuffle_xor(mine, 1));
  add(gc_shuffle_xor(mine, 2));
  __syncthreads();
  if (threadIdx.x % 4 == 0) of_warp[threadIdx.x / LANES][threadIdx.x % LANES / 4] = mine;
  __syncthreads();
  mine = {};
  GC_UNROLL for (int warp = 0; warp < WARPS; ++warp) add(of_warp[warp][threadIdx.x % LANES / 4]);
  return mine;
}

// Squares of anything else may leave f32's range.
GC_INLINE bool is_moderate(f32 largest) { return largest >= 0x1p-40f && largest <= 0x1p40f; }

GC_INLINE f32 scale_for(f32 largest) {
  return is_moderate(largest) ? GUESS / gc_bit_cast<f32>(gc_bit_cast<u32>(largest) & 0x7f800000u) : 1;
}

// x1 goes to registers, a pack for each lane. x2 is read as four matrices of 8 x 8, each a word of every lane.
GC_INLINE void put(Words* fragment, Pack<f16, 8> rows, bool is_x2) {
  const Words words = gc_bit_cast<Words>(rows);
  if (!is_x2) fragment[threadIdx.x % LANES] = {{words.at[0], words.at[2], words.at[1], words.at[3]}};
  else GC_UNROLL for (int i = 0; i < 4; ++i) ((u32*)fragment)[i * LANES + threadIdx.x % LANES] = words.at[i];
}

GC_KERNEL(euclidean_split) {
  const int lane = threadIdx.x % LANES, warp = threadIdx.x / LANES;
  Index batch = GC_BLOCK, first = gc_divide(batch, p.groups) * 16;
  const bool is_x2 = first >= p.padded_m;
  const Offsets<Index, 3> offsets = gc_offsets(p.batch, batch);
  const Index stride = is_x2 ? p.x2_feature : p.x1_feature;
  const T* rows[2];
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    // A row past the end repeats the last one, and its results are dropped.
    const Index row = first + row_of(lane, half);
    rows[half] = is_x2 ? p.x2 + (offsets.of[1] + gc_min(row - p.padded_m, p.n - 1) * p.x2_row)
                       : p.x1 + (offsets.of[0] + gc_min(row, p.m - 1) * p.x1_row);
  }
  auto centred = [&](int half, Index part) {
    const Index feature = part * 16 + lane % 4 * 4;
    const Pack<f32, 4> centre = gc_load<4>(p.centre + (batch * p.steps * DEPTH + feature));
    Pack<f32, 4> values = {};
    GC_UNROLL for (int i = 0; i < 4; i += PACK) {
      if (feature + i >= p.k) continue;
      const Pack<T, PACK> pack = gc_load<PACK>(rows[half] + (PACK > 1 ? feature : (feature + i) * stride));
      GC_UNROLL for (int j = 0; j < PACK; ++j) values.at[i + j] = gc_cast<f32>(pack.at[j]) - centre.at[i + j];
    }
    return values;
  };

  Totals totals = {};
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    const Pack<f32, 4> values = centred(half, gc_min<Index>(warp, 2 * p.steps - 1));
    GC_UNROLL for (int i = 0; i < 4; ++i) totals.largest[half] = gc_max_magnitude(totals.largest[half], fabsf(values.at[i]));
  }
  totals = across_block(totals);

  Words* to = (Words*)p.split + (i64)GC_BLOCK * p.steps * GROUP_PACKS;
  f32 scale[2];
  bool misjudged;
  do {
    GC_UNROLL for (int half = 0; half < 2; ++half) scale[half] = scale_for(totals.largest[half]);
    totals = {};
    _Pragma("unroll 4") for (Index part = warp; part < 2 * p.steps; part += WARPS) {
      Pack<f16, 8> high, low;
      GC_UNROLL for (int half = 0; half < 2; ++half) {
        const Pack<f32, 4> values = centred(half, part);
        f32 square = 0;
        GC_UNROLL for (int i = 0; i < 4; ++i) {
          const f32 scaled = values.at[i] * scale[half];
          const int place = 4 * half + i;
          high.at[place] = gc_cast<f16>(scaled);
          low.at[place] = gc_cast<f16>(scaled - gc_cast<f32>(high.at[place]));
          totals.largest[half] = gc_max_magnitude(totals.largest[half], fabsf(values.at[i]));
          square += values.at[i] * values.at[i];
        }
        totals.square[half] += square;
      }
      put(to + part * 2 * LANES, high, is_x2);
      put(to + part * 2 * LANES + LANES, low, is_x2);
    }
    totals = across_block(totals);
    misjudged = false;
    GC_UNROLL for (int half = 0; half < 2; ++half) {
      const f32 scaled = totals.largest[half] * scale[half];
      misjudged |= is_moderate(totals.largest[half]) && !(scaled >= LOWEST && scaled <= HIGHEST);
    }
  } while (gc_block_any(misjudged));

  if (warp != 0 || lane % 4 != 0) return;
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    const bool usable = totals.largest[half] == 0 || is_moderate(totals.largest[half]);
    ((Measure*)p.measures)[GC_BLOCK * 16 + row_of(lane, half)] = {usable ? (f32)totals.square[half] : not_a_number(), 1 / scale[half]};
  }
}
