// Scales each of 16 rows by a power of two, and splits it into high and low f16 parts. The warps share out the
// features, and bandwidth bounds it. A row's scale is guessed from its first features, so that it is usually read once.

constexpr int WARPS = THREADS / LANES;
// Where a row's largest scaled value may be: f16 then neither overflows nor loses what matters of the low parts.
constexpr f32 LOWEST = 0x1p5f, GUESS = 0x1p7f, HIGHEST = 0x1p15f;

GC_INLINE bool can_scale(f32 largest) { return largest >= 0x1p-100f && largest <= 0x1p100f; }

GC_INLINE f32 scale_for(f32 largest) {
  return can_scale(largest) ? GUESS / gc_bit_cast<f32>(gc_bit_cast<u32>(largest) & 0x7f800000u) : 1;
}

// A kernel keeps `Totals` for each row. They have a `largest` magnitude, in which infinity and NaN win, and `add`.
template <class Totals> GC_INLINE void reduce_block(Totals (&mine)[2]) {
  __shared__ Totals of_warp[WARPS][LANES / 4][2];
  const int row = threadIdx.x % LANES / 4;
  __syncthreads();
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    mine[half].add(gc_shuffle_xor(mine[half], 1));
    mine[half].add(gc_shuffle_xor(mine[half], 2));
    if (threadIdx.x % 4 == 0) of_warp[threadIdx.x / LANES][row][half] = mine[half];
  }
  __syncthreads();
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    mine[half] = of_warp[0][row][half];
    GC_UNROLL for (int warp = 1; warp < WARPS; ++warp)
      mine[half].add(of_warp[warp][row][half]);
  }
}

// x1 goes to registers, a vector for each lane. x2 is read as four matrices of 8 x 8, each a word of every lane.
GC_INLINE void store_fragment(Words* fragment, Vector<f16, 8> rows, bool is_x2) {
  const Words words = gc_bit_cast<Words>(rows);
  if (!is_x2) fragment[threadIdx.x % LANES] = {{words.at[0], words.at[2], words.at[1], words.at[3]}};
  else GC_UNROLL
    for (int i = 0; i < 4; ++i) ((u32*)fragment)[i * LANES + threadIdx.x % LANES] = words.at[i];
}

// Splits this block's group. load(half, feature, totals) gives four features of a lane's row, or zeros past the end.
template <class Totals, class Load>
GC_INLINE void split(const Params& p, bool is_x2, Totals (&totals)[2], f32 (&scale)[2], Load load) {
  const int warp = threadIdx.x / LANES;
  auto measured = [&](int half, Index part) {
    const Vector<f32, 4> values = load(half, part * 16 + (Index)threadIdx.x % 4 * 4, totals[half]);
    GC_UNROLL for (int i = 0; i < 4; ++i)
      totals[half].largest = gc_max_magnitude(totals[half].largest, fabsf(values.at[i]));
    return values;
  };
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    totals[half] = {};
    measured(half, gc_min<Index>(warp, 2 * p.steps - 1));
  }
  reduce_block(totals);

  Words* to = (Words*)p.split + (i64)GC_BLOCK * p.steps * GROUP_VECTORS;
  bool scale_was_wrong;
  do {
    GC_UNROLL for (int half = 0; half < 2; ++half) {
      scale[half] = scale_for(totals[half].largest);
      totals[half] = {};
    }
    _Pragma("unroll 4") for (Index part = warp; part < 2 * p.steps; part += WARPS) {
      Vector<f16, 8> high, low;
      GC_UNROLL for (int half = 0; half < 2; ++half) {
        const Vector<f32, 4> values = measured(half, part);
        GC_UNROLL for (int i = 0; i < 4; ++i) {
          const f32 scaled = values.at[i] * scale[half];
          high.at[4 * half + i] = gc_cast<f16>(scaled);
          low.at[4 * half + i] = gc_cast<f16>(scaled - gc_cast<f32>(high.at[4 * half + i]));
        }
      }
      store_fragment(to + part * 2 * LANES, high, is_x2);
      store_fragment(to + part * 2 * LANES + LANES, low, is_x2);
    }
    reduce_block(totals);
    scale_was_wrong = false;
    GC_UNROLL for (int half = 0; half < 2; ++half) {
      const f32 scaled = totals[half].largest * scale[half];
      scale_was_wrong |= can_scale(totals[half].largest) && !(scaled >= LOWEST && scaled <= HIGHEST);
    }
  } while (gc_block_any(scale_was_wrong));
}
