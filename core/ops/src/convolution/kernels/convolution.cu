// A window's result, as a product whose left factor is gathered as it is copied. A row is a position, and a column is a
// filter of one group. The source and the weight have contiguous, aligned channels. The matrix units bound it, or with
// few filters the cache.

GC_RESIDENT_KERNEL(convolution, RESIDENT) {
  GC_SHARED(Staging, shared);
  Index group = GC_BLOCK;
  const Index first_filter = gc_divide(group, p.across) * COLUMNS, first_row = gc_divide(group, p.down) * ROWS;
  const Index rows = p.rows - first_row, filters = p.filters - first_filter;
  const T* const source = p.source + group * p.source_group;
  const T* const weight = p.weight + (p.weight_start + group * p.weight_group + first_filter * p.weight_filter);
  Position positions[OWN_LINES<LeftTile>];
  GC_UNROLL for (int i = 0; i < OWN_LINES<LeftTile>; ++i)
    positions[i] = position_of(p, gc_min(first_row + own_line(i), p.rows - 1));

  Results sums;
  multiply_tiles(sums, shared, (p.terms + DEPTH - 1) / DEPTH, [&](Stage& stage, Index step) {
    const int place = own_place<LeftTile>(0);
    const Terms terms = terms_from(p, step * DEPTH + place);
    FOR_OWN_VECTORS(LeftTile, i, panel) gather(p, stage.left.at(own_line(i), place), source, positions[i], terms, true);
    FOR_OWN_VECTORS(RightTile, i, panel) {
      const T* const from = weight + (own_line(i) * p.weight_filter + terms.in_weight);
      gc_copy_async(stage.right.at(own_line(i), place), from, own_line(i) < filters ? terms.count : 0);
    }
  });

  if (HAS_BIAS) {
    const T* const bias = p.bias + (group * p.filters + first_filter) * p.bias_stride;
    GC_FOR_EACH(sums, sum, slot, column) sum += gc_cast<Acc>(bias[gc_min<Index>(column, filters - 1) * p.bias_stride]);
  }
  Out* const out = p.result + (p.result_start + group * p.result_group + first_filter * p.result_filter);
  write_sums<WRITING>(shared.results, sums, rows, filters, p.result_filter,
                      [&](int line) { return out + position_of(p, first_row + line).in_result; });
}
