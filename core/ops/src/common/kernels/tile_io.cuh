// Moves tiles between global and shared memory. Eight neighbouring threads take 128 bytes of a line.

// The lines of a tile that this thread moves, and where its vector starts in a panel.
template <class Tile> constexpr int OWN_LINES = (Tile::LINES * 8 + THREADS - 1) / THREADS;
GC_INLINE int own_line(int i) { return threadIdx.x / 8 + i * (THREADS / 8); }
template <class Tile> GC_INLINE int own_place(int panel) { return panel * Tile::PANEL + threadIdx.x % 8 * Tile::VEC; }

// Runs the statement after it for each vector of a tile that this thread moves. It is in the thread's line `i`.
#define FOR_OWN_VECTORS(Tile, i, panel)                                                            \
  GC_UNROLL for (int i = 0; i < OWN_LINES<Tile>; ++i)                                              \
      GC_UNROLL for (int panel = 0; panel < Tile::PANELS;                                          \
                     ++panel) if ((Tile::LINES * 8 % THREADS == 0 || own_line(i) < Tile::LINES) && \
                                  (Tile::LENGTH % Tile::PANEL == 0 || own_place<Tile>(panel) < Tile::LENGTH))

// How many elements of a vector at `place` come before `length`.
template <int VEC> GC_INLINE int elements_before(Index length, Index place) {
  return gc_max<Index>(0, gc_min<Index>(VEC, length - place));
}

// Starts to fill a tile with `lines` lines of `length` elements, and zeros. `start_of(line)` is aligned to 16 bytes.
template <class Tile, class Start> GC_INLINE void fetch_tile(Tile& tile, Index lines, Index length, Start start_of) {
  if (lines >= Tile::LINES && length >= Tile::LENGTH) {
    FOR_OWN_VECTORS(Tile, i, panel) {
      const int line = own_line(i), place = own_place<Tile>(panel);
      gc_copy_async(tile.at(line, place), start_of(line) + place, Tile::VEC);
    }
    return;
  }
  FOR_OWN_VECTORS(Tile, i, panel) {
    const int line = own_line(i), place = own_place<Tile>(panel);
    const int count = line < lines ? elements_before<Tile::VEC>(length, place) : 0;
    gc_copy_async(tile.at(line, place), start_of(line) + place, count);
  }
}

// How a tile's destination is laid out. With VECTORS, its lines are contiguous and aligned to 16 bytes. DOWN is for one
// whose lines are nearer to each other than a line's elements are.
enum Writing { VECTORS, ALONG, DOWN };

// Rounds sums through `tile`, which no thread may still be using, and writes `lines` lines of `length` elements.
template <int WRITING, class Tile, class Own, class Start>
GC_INLINE void write_sums(Tile& tile, const Own& sums, Index lines, Index length, Index stride, Start start_of) {
  gc_store_sums(tile, sums);
  __syncthreads();
  if (WRITING == VECTORS && (length >= Tile::LENGTH || length % Tile::VEC == 0)) {
    FOR_OWN_VECTORS(Tile, i, panel) {
      const int line = own_line(i), place = own_place<Tile>(panel);
      if (line < lines && place < length) gc_store(start_of(line) + place, gc_load<Tile::VEC>(tile.at(line, place)));
    }
    return;
  }
  _Pragma("unroll 4") for (u32 at = threadIdx.x; at < Tile::LINES * Tile::LENGTH; at += THREADS) {
    const int line = WRITING == DOWN ? at % Tile::LINES : at / Tile::LENGTH;
    const int place = WRITING == DOWN ? at / Tile::LINES : at % Tile::LENGTH;
    if (line < lines && place < length) start_of(line)[place * stride] = *tile.at(line, place);
  }
}
