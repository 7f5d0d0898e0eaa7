// cdist by tiles. A block of 16 x 16 threads takes TILE x TILE pairs, stages DEPTH features of its rows in
// shared memory, two stages deep, and keeps each thread's sums in registers. Arithmetic bounds it: two
// instructions for each pair and feature at p = 1, 2 and infinity. With few features, writing the output does.
//
// A sum that may have overflowed or underflowed is recomputed, scaled by the pair's largest difference.

constexpr int DEPTH = sizeof(Acc) == 8 ? 8 : 16;
constexpr int STEP = UNROLL < DEPTH ? UNROLL : DEPTH;
constexpr int OWN = TILE / 16;           // A thread has OWN x OWN pairs,
constexpr int GROUP = OWN < 4 ? OWN : 4; // in squares of GROUP x GROUP neighbours,
constexpr int PART = 16 * GROUP;         // one in each PART x PART part of the tile.
constexpr int PARTS = TILE / PART;

struct alignas(16) Stage {
  Acc at[DEPTH][TILE + 4];
};
struct Stages {
  Stage x1[2], x2[2];
};

// Moves DEPTH features of SIDE rows from global memory, through registers, into a stage.
template <int SIDE> struct TileLoader {
  static constexpr int VECTORS = DEPTH / VEC, ROWS = THREADS / VECTORS, COUNT = (SIDE + ROWS - 1) / ROWS;
  const T* from[COUNT];
  Vector<T, VEC> held[COUNT];
  int row, feature;

  // A row past the end repeats the last one, and its results are dropped.
  __device__ __forceinline__ TileLoader(const T* first, Index rows, Index row_stride)
      : row(threadIdx.x / VECTORS), feature(threadIdx.x % VECTORS * VEC) {
    GC_UNROLL for (int i = 0; i < COUNT; ++i)
      from[i] = first + gc_min<Index>(row + i * ROWS, rows - 1) * row_stride;
  }

  __device__ __forceinline__ void fetch(Index start, Index features, Index stride) {
    Index k = start + feature;
    bool present = k < features && (SIDE >= ROWS || row < SIDE);
    GC_UNROLL for (int i = 0; i < COUNT; ++i)
      held[i] = present ? gc_load<VEC>(from[i] + (VEC > 1 ? k : k * stride)) : Vector<T, VEC>{};
  }

  __device__ __forceinline__ void store(Stage& stage) {
    if (SIDE < ROWS && row >= SIDE) return;
    GC_UNROLL for (int i = 0; i < COUNT; ++i) GC_UNROLL
      for (int j = 0; j < VEC; ++j) stage.at[feature + j][row + i * ROWS] = gc_cast<Acc>(held[i].at[j]);
  }
};

// Calls add(i, j, difference) for each of a thread's N x N pairs and each feature, and end_run() between runs.
// Features past the end are zero on both sides, which adds nothing to any norm.
template <int N, class Add, class EndRun>
GC_INLINE void sweep(const Params& p, const Rows& rows, Stages& stages, Add add, EndRun end_run) {
  const int down = threadIdx.x / 16 * GROUP, across = threadIdx.x % 16 * GROUP;
  TileLoader<16 * N> x1(rows.x1, rows.down, p.x1_row), x2(rows.x2, rows.across, p.x2_row);
  x1.fetch(0, rows.features, p.x1_feature);
  x2.fetch(0, rows.features, p.x2_feature);
  int stage = 0;
  GC_NO_UNROLL for (Index start = 0; start < rows.features; start += DEPTH, stage ^= 1) {
    x1.store(stages.x1[stage]);
    x2.store(stages.x2[stage]);
    __syncthreads();
    const int depth = gc_min<Index>(DEPTH, rows.features - start);
    if (start + DEPTH < rows.features) {
      x1.fetch(start + DEPTH, rows.features, p.x1_feature);
      x2.fetch(start + DEPTH, rows.features, p.x2_feature);
    }
    GC_NO_UNROLL for (int first = 0; first < depth; first += STEP) {
      GC_UNROLL for (int k = first; k < first + STEP; ++k) {
        Vector<Acc, GROUP> a[N / GROUP], b[N / GROUP];
        GC_UNROLL for (int part = 0; part < N / GROUP; ++part) {
          a[part] = gc_load<GROUP>(&stages.x1[stage].at[k][part * PART + down]);
          b[part] = gc_load<GROUP>(&stages.x2[stage].at[k][part * PART + across]);
        }
        GC_UNROLL for (int i = 0; i < N; ++i) GC_UNROLL
          for (int j = 0; j < N; ++j) add(i, j, a[i / GROUP].at[i % GROUP] - b[j / GROUP].at[j % GROUP]);
      }
    }
    if (FOLDS && (start + DEPTH) % RUN == 0) end_run();
  }
}

#define EACH_PAIR(n) GC_UNROLL for (int i = 0; i < (n); ++i) GC_UNROLL for (int j = 0; j < (n); ++j)

// Recomputes the pairs of one part whose bits are set in `out_of_range`. Most are equal rows, which need only
// the first sweep.
GC_COLD void recompute_scaled(const Params& p, Stages& stages, int part, u32 out_of_range) {
  Rows rows = locate(p, GC_BLOCK, TILE);
  const int down = part / PARTS * PART, across = part % PARTS * PART;
  rows.x1 += down * p.x1_row;
  rows.down -= down;
  rows.x2 += across * p.x2_row;
  rows.across -= across;

  Acc largest[GROUP][GROUP] = {}, run[GROUP][GROUP] = {}, total[GROUP][GROUP] = {};
  sweep<GROUP>(
      p, rows, stages, [&](int i, int j, Acc d) { largest[i][j] = gc_max_magnitude(largest[i][j], gc_abs(d)); }, [] {});
  bool needs_scaling = false;
  EACH_PAIR(GROUP) needs_scaling |= (out_of_range >> (i * GROUP + j) & 1) && !is_zero_or_not_finite(largest[i][j]);
  if (gc_block_any(needs_scaling))
    sweep<GROUP>(
        p, rows, stages,
        [&](int i, int j, Acc d) { run[i][j] = add_scaled_power(run[i][j], d, largest[i][j], p.power); },
        [&] {
          EACH_PAIR(GROUP)
          fold(total[i][j], run[i][j]);
        });

  EACH_PAIR(GROUP) {
    if (!(out_of_range >> (i * GROUP + j) & 1)) continue;
    Acc scale = largest[i][j];
    Acc distance = is_zero_or_not_finite(scale) ? scale : scale * root(total[i][j] + run[i][j], p.inverse_power);
    int row = down + threadIdx.x / 16 * GROUP + i, column = across + threadIdx.x % 16 * GROUP + j;
    rows.out[row * p.out_row + column * p.out_column] = gc_cast<Out>(distance);
  }
}

GC_RESIDENT_KERNEL(cdist_tiles, RESIDENT) {
#if RECOMPUTES
  if (!is_marked(p)) return;
#endif
  __shared__ Stages stages;
  const Rows rows = locate(p, GC_BLOCK, TILE);
  Acc run[OWN][OWN] = {}, total[OWN][OWN] = {};
  sweep<OWN>(
      p, rows, stages, [&](int i, int j, Acc d) { run[i][j] = add_power(run[i][j], d, p.power); },
      [&] {
        EACH_PAIR(OWN)
        fold(total[i][j], run[i][j]);
      });

  // When it recomputes another kernel's flagged pairs, it changes only the distances that are NaN.
  Vector<Out, GROUP> found[OWN][PARTS];
  GC_UNROLL for (int i = 0; i < OWN && RECOMPUTES; ++i) {
    const Index row = gc_min<Index>(i / GROUP * PART + threadIdx.x / 16 * GROUP + i % GROUP, rows.down - 1);
    GC_UNROLL for (int part = 0; part < PARTS; ++part) {
      const Index column = part * PART + threadIdx.x % 16 * GROUP;
      if (p.out_vectorized)
        found[i][part] = gc_load<GROUP>(rows.out + (row * p.out_row + gc_min(column, rows.across - GROUP)));
      else GC_UNROLL
        for (int j = 0; j < GROUP; ++j)
          found[i][part].at[j] = rows.out[row * p.out_row + gc_min(column + j, rows.across - 1) * p.out_column];
    }
  }

  u64 out_of_range = 0; // Sixteen bits for each part.
  GC_UNROLL for (int i = 0; i < OWN; ++i) {
    const int row = i / GROUP * PART + threadIdx.x / 16 * GROUP + i % GROUP;
    GC_UNROLL for (int part = 0; part < PARTS; ++part) {
      const int column = part * PART + threadIdx.x % 16 * GROUP;
      if (row >= rows.down || column >= rows.across) continue;
      Acc sums[GROUP];
      Vector<Out, GROUP> distances;
      bool any_out_of_range = false;
      GC_UNROLL for (int j = 0; j < GROUP; ++j) {
        sums[j] = FOLDS ? total[i][part * GROUP + j] + run[i][part * GROUP + j] : run[i][part * GROUP + j];
        any_out_of_range |= is_out_of_range(p, sums[j]);
        distances.at[j] = gc_cast<Out>(root(sums[j], p.inverse_power));
        if (RECOMPUTES && gc_cast<Acc>(found[i][part].at[j]) >= 0) distances.at[j] = found[i][part].at[j];
      }
      if (p.out_vectorized) {
        gc_store(rows.out + (row * p.out_row + column), distances);
      } else {
        GC_UNROLL for (int j = 0; j < GROUP; ++j)
          if (column + j < rows.across) rows.out[row * p.out_row + (column + j) * p.out_column] = distances.at[j];
      }
      if (!any_out_of_range) continue;
      GC_UNROLL for (int j = 0; j < GROUP; ++j)
        if (column + j < rows.across && is_out_of_range(p, sums[j]))
          out_of_range |= 1ull << (16 * (i / GROUP * PARTS + part) + i % GROUP * GROUP + j);
    }
  }

  if (NORM == LARGEST || NORM == COUNT || !gc_block_any(out_of_range != 0)) return;
  GC_NO_UNROLL for (int part = 0; part < PARTS * PARTS; ++part) {
    const u32 bits = out_of_range >> 16 * part & 0xffff;
    if (gc_block_any(bits != 0)) recompute_scaled(p, stages, part, bits);
  }
}
