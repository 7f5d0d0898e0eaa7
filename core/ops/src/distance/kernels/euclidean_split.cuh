// Scales each of 16 rows by a power of two, and splits it into high and low f16 parts. Teams of 32 threads share
// out the features, and bandwidth bounds it. A row's scale is guessed from its first features, so that it is usually
// read once.

constexpr int TEAM = 32, TEAMS = THREADS / TEAM;
// A thread has two rows, and four of the 16 features in each of its team's parts.
GC_INLINE int own_team() { return threadIdx.x / TEAM; }
GC_INLINE int own_row(int half) { return threadIdx.x % TEAM / 4 + 8 * half; }
GC_INLINE Index own_feature(Index part) { return part * 16 + (Index)threadIdx.x % 4 * 4; }

// Where a row's largest scaled value may be: f16 then neither overflows nor loses what matters of the low parts.
constexpr f32 LOWEST = 0x1p8f, GUESS = 0x1p10f, HIGHEST = 0x1p15f;

GC_INLINE bool can_scale(f32 largest) { return largest >= 0x1p-100f && largest <= 0x1p100f; }

GC_INLINE f32 scale_for(f32 largest) {
  return can_scale(largest) ? GUESS / gc_bit_cast<f32>(gc_bit_cast<u32>(largest) & 0x7f800000u) : 1;
}

// A kernel keeps `Totals` for each row, which have `add`.
template <class Totals> GC_INLINE void reduce_block(Totals (&mine)[2]) {
  __shared__ Totals of_team[TEAMS][TEAM / 4][2];
  const int row = own_row(0);
  __syncthreads();
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    mine[half].add(gc_shuffle_xor(mine[half], 1));
    mine[half].add(gc_shuffle_xor(mine[half], 2));
    if (threadIdx.x % 4 == 0) of_team[own_team()][row][half] = mine[half];
  }
  __syncthreads();
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    mine[half] = of_team[0][row][half];
    GC_UNROLL for (int team = 1; team < TEAMS; ++team)
      mine[half].add(of_team[team][row][half]);
  }
}

// Splits this block's rows. load(half, feature, totals) gives four features of a thread's row, or zeros past the end.
// The totals have a `largest` magnitude, in which infinity and NaN win.
template <class Totals, class Load>
GC_INLINE void split(const Params& p, bool is_x2, Totals (&totals)[2], f32 (&scale)[2], Load load) {
  auto measured = [&](int half, Index part) {
    const Vector<f32, 4> values = load(half, own_feature(part), totals[half]);
    GC_UNROLL for (int i = 0; i < 4; ++i)
      totals[half].largest = gc_max_magnitude(totals[half].largest, fabsf(values.at[i]));
    return values;
  };
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    totals[half] = {};
    measured(half, gc_min<Index>(own_team(), 2 * p.steps - 1));
  }
  reduce_block(totals);

  bool scale_was_wrong;
  do {
    GC_UNROLL for (int half = 0; half < 2; ++half) {
      scale[half] = scale_for(totals[half].largest);
      totals[half] = {};
    }
    _Pragma("unroll 4") for (Index part = own_team(); part < 2 * p.steps; part += TEAMS) {
      // Both loads come first, since a store might alias them.
      const Vector<f32, 4> values[2] = {measured(0, part), measured(1, part)};
      GC_UNROLL for (int half = 0; half < 2; ++half) {
        Vector<f16, 4> high, low;
        GC_UNROLL for (int i = 0; i < 4; ++i) {
          const f32 scaled = values[half].at[i] * scale[half];
          high.at[i] = gc_cast<f16>(scaled);
          low.at[i] = gc_cast<f16>(scaled - gc_cast<f32>(high.at[i]));
        }
        f16* const to = line_of(p, GC_BLOCK * 16, part / 2) + own_row(half) * LINE + own_feature(part % 2);
        gc_store(to + (is_x2 ? 0 : DEPTH), high);
        gc_store(to + (is_x2 ? DEPTH : 0), low);
      }
    }
    reduce_block(totals);
    scale_was_wrong = false;
    GC_UNROLL for (int half = 0; half < 2; ++half) {
      const f32 scaled = totals[half].largest * scale[half];
      scale_was_wrong |= can_scale(totals[half].largest) && !(scaled >= LOWEST && scaled <= HIGHEST);
    }
  } while (gc_block_any(scale_was_wrong));
}
