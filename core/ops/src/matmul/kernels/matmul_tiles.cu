// Matrix products by tiles. A block takes TILE x TILE results, stages DEPTH terms of their rows and columns in shared
// memory, two stages deep, and keeps each thread's OWN x OWN sums in registers, so that a value read from a stage
// serves OWN multiplications. Arithmetic bounds it. The strides are read at run time: one kernel serves every layout.

constexpr int DEPTH = sizeof(Acc) == 8 ? 8 : 16;
constexpr int SIDE = TILE / OWN;         // The threads are SIDE x SIDE.
constexpr int GROUP = OWN < 4 ? OWN : 4; // A thread's results are in squares of GROUP x GROUP neighbours,
constexpr int PART = SIDE * GROUP;       // one in each PART x PART part of the tile.

struct alignas(16) Stage {
  Acc at[DEPTH][TILE + 4];
};

// Loads DEPTH terms of TILE lines (rows on the left, columns on the right) through registers into a stage.
// Neighbouring threads follow the smaller stride, so that their loads coalesce. What is out of bounds is zero.
struct TileLoader {
  static constexpr int COUNT = TILE * DEPTH / THREADS;
  const T* from;
  Index lines, line_stride, term_stride;
  int line, term, line_step, term_step;
  T registers[COUNT];

  __device__ __forceinline__ TileLoader(const T* from, Index lines, Index line_stride, Index term_stride)
      : from(from), lines(lines), line_stride(line_stride), term_stride(term_stride) {
    const int thread = threadIdx.x;
    if (gc_max(term_stride, -term_stride) <= gc_max(line_stride, -line_stride)) {
      line = thread / DEPTH;
      term = thread % DEPTH;
      line_step = THREADS / DEPTH;
      term_step = 0;
    } else {
      line = thread % TILE;
      term = thread / TILE;
      line_step = 0;
      term_step = THREADS / TILE;
    }
  }

  __device__ __forceinline__ void fetch(Index start, Index end) {
    GC_UNROLL for (int i = 0; i < COUNT; ++i) {
      const Index at = line + i * line_step, k = start + term + i * term_step;
      registers[i] = at < lines && k < end ? from[at * line_stride + k * term_stride] : T{};
    }
  }

  __device__ __forceinline__ void store(Stage& stage) {
    GC_UNROLL for (int i = 0; i < COUNT; ++i)
      stage.at[term + i * term_step][line + i * line_step] = gc_cast<Acc>(registers[i]);
  }
};

GC_KERNEL(matmul_tiles) {
  __shared__ Stage lefts[2], rights[2];
  Index split = GC_BLOCK;
  const Index first_column = gc_divide(split, p.across) * TILE, first_row = gc_divide(split, p.down) * TILE;
  const Index out_batch = split, batch = gc_divide(split, p.batches);
  const Index rows = p.rows.value - first_row, columns = p.columns.value - first_column;
  const Index begin = split * p.span, end = begin + gc_min(p.span, p.depth - begin);
  TileLoader left(p.left + (batch * p.left_batch + first_row * p.left_row), rows, p.left_row, p.left_column);
  TileLoader right(p.right + (batch * p.right_batch + first_column * p.right_column), columns, p.right_column,
                   p.right_row);

  const int down = threadIdx.x / SIDE * GROUP, across = threadIdx.x % SIDE * GROUP;
  const bool has_results = down < rows && across < columns;
  Acc sums[OWN][OWN] = {};
  left.fetch(begin, end);
  right.fetch(begin, end);
  int stage = 0;
  GC_NO_UNROLL for (Index start = begin; start < end; start += DEPTH, stage ^= 1) {
    left.store(lefts[stage]);
    right.store(rights[stage]);
    __syncthreads();
    if (start + DEPTH < end) {
      left.fetch(start + DEPTH, end);
      right.fetch(start + DEPTH, end);
    }
    const int terms = has_results ? gc_min<Index>(DEPTH, end - start) : 0;
    GC_NO_UNROLL for (int first = 0; first < terms; first += 4) {
      GC_UNROLL for (int step = 0; step < 4; ++step) {
        Vector<Acc, GROUP> a[OWN / GROUP], b[OWN / GROUP];
        GC_UNROLL for (int part = 0; part < OWN / GROUP; ++part) {
          a[part] = gc_load<GROUP>(&lefts[stage].at[first + step][part * PART + down]);
          b[part] = gc_load<GROUP>(&rights[stage].at[first + step][part * PART + across]);
        }
        GC_UNROLL for (int i = 0; i < OWN; ++i) GC_UNROLL
          for (int j = 0; j < OWN; ++j) sums[i][j] += a[i / GROUP].at[i % GROUP] * b[j / GROUP].at[j % GROUP];
      }
    }
  }

  // A row at a time, moving the others up, so that the sums stay in registers while the code stays short.
  GC_NO_UNROLL for (int i = 0; i < OWN; ++i) {
    const int row = i / GROUP * PART + down + i % GROUP;
    if (row >= rows) return;
    GC_UNROLL for (int j = 0; j < OWN; ++j) {
      const int column = j / GROUP * PART + across + j % GROUP;
      if (column < columns) finish(p, {out_batch, first_row + row, first_column + column}, sums[0][j]);
      GC_UNROLL for (int next = 1; next < OWN; ++next)
        sums[next - 1][j] = sums[next][j];
    }
  }
}
