// Matrix products on the matrix units, whose rate bounds them; with few columns, reading the left factor does. Each
// factor has one contiguous dimension, and lines that are aligned to 16 bytes.

// Blocks go down this many rows of tiles before they go across, so that those which run together share factors in
// cache.
constexpr int BAND = 8;

template <bool TRANSPOSED, class Tile>
GC_INLINE void fetch_factor(Tile& tile, const T* from, Index pitch, Index outer, Index first_term, Index terms) {
  const T* const start = from + first_term * (TRANSPOSED ? pitch : 1);
  fetch_tile(tile, TRANSPOSED ? terms : outer, TRANSPOSED ? outer : terms,
             [&](int line) { return start + line * pitch; });
}

GC_RESIDENT_KERNEL(matmul_units, RESIDENT) {
  GC_SHARED(Staging, shared);
  Index split = GC_BLOCK, band = gc_divide(split, p.tiles);
  const Index in_band = gc_divide(band, p.band_tiles), height = gc_min<Index>(BAND, p.down - band * BAND);
  const Index first_row = (band * BAND + in_band % height) * ROWS, first_column = in_band / height * COLUMNS;
  const Index out_batch = split, batch = gc_divide(split, p.batches);
  const Index rows = p.rows.value - first_row, columns = p.columns.value - first_column;
  const Index begin = split * p.span, end = begin + gc_min(p.span, p.depth - begin);
  const T* const left = p.left + (batch * p.left_batch + first_row * p.left_row);
  const T* const right = p.right + (batch * p.right_batch + first_column * p.right_column);

  Results sums;
  multiply_tiles(sums, shared, (end - begin + DEPTH - 1) / DEPTH, [&](Stage& stage, Index step) {
    const Index first = begin + step * DEPTH;
    fetch_factor<LEFT_TRANSPOSED>(stage.left, left, LEFT_TRANSPOSED ? p.left_column : p.left_row, rows, first,
                                  end - first);
    fetch_factor<RIGHT_TRANSPOSED>(stage.right, right, RIGHT_TRANSPOSED ? p.right_row : p.right_column, columns, first,
                                   end - first);
  });

  GC_FOR_EACH(sums, sum, slot, column) sum *= p.alpha;
  if (ADDEND != 0 && p.beta != 0) {
    const auto* const addend =
        p.addend + (batch * p.addend_batch + first_row * p.addend_row + first_column * p.addend_column);
    // An addend of 1 is a row, and a thread's rows then share their loads.
    GC_FOR_EACH(sums, sum, slot, column) {
      const Index row_start = ADDEND == 1 ? 0 : gc_min<Index>(gc_row(slot), rows - 1) * p.addend_row;
      sum += p.beta * gc_cast<Acc>(addend[row_start + gc_min<Index>(column, columns - 1) * p.addend_column]);
    }
  }
  GC_FOR_EACH(sums, sum, slot, column) sum = formula::epilogue(sum);
  Out* const out = p.out + (out_batch * p.out_batch + first_row * p.out_row + first_column * p.out_column);
  write_sums<WRITING>(shared.results, sums, rows, columns, p.out_column,
                      [&](int line) { return out + line * p.out_row; });
}
