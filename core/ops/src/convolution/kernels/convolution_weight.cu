// A window's gradient for its weight, as a product over a span of the positions. A row is a filter of one group, and a
// column is a term, which is gathered as it is copied. The source and the result's gradient have contiguous, aligned
// channels. The matrix units bound it.

GC_RESIDENT_KERNEL(convolution_weight, RESIDENT) {
  GC_SHARED(Staging, shared);
  Index split = GC_BLOCK;
  const Index first_term = gc_divide(split, p.across) * COLUMNS, first_filter = gc_divide(split, p.down) * ROWS;
  const Index matrix = split, group = gc_divide(split, p.groups), filters = p.filters - first_filter;
  const Index begin = split * p.span, end = begin + gc_min(p.span, p.rows - begin);
  const T* const source = p.source + group * p.source_group;
  const T* const grad = p.result + (group * p.result_group + first_filter);
  Terms terms[RightTile::PANELS];
  GC_UNROLL for (int panel = 0; panel < RightTile::PANELS; ++panel)
    terms[panel] = terms_from(p, first_term + own_place<RightTile>(panel));

  Results sums;
  multiply_tiles(sums, shared, (end - begin + DEPTH - 1) / DEPTH, [&](Stage& stage, Index step) {
    const Index first = begin + step * DEPTH;
    const auto position = [&](int line) { return position_of(p, gc_min(first + line, end - 1)); };
    fetch_tile(stage.left, end - first, filters, [&](int line) { return grad + position(line).in_result; });
    FOR_OWN_VECTORS(RightTile, i, panel) {
      T* const to = stage.right.at(own_line(i), own_place<RightTile>(panel));
      gather(p, to, source, position(own_line(i)), terms[panel], first + own_line(i) < end);
    }
  });

  Out* const out = p.partials + ((matrix * p.filters + first_filter) * p.terms + first_term);
  write_sums<VECTORS>(shared.results, sums, filters, p.terms - first_term, 1,
                      [&](int line) { return out + line * p.terms; });
}
