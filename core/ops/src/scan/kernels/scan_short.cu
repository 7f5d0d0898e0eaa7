// A scan of short rows, a thread for each. Bandwidth bounds it.

GC_KERNEL(scan_short) {
  rewrite_rows(p, p.input, p.out, [&](Index, Out* row) {
    Total total = gc_cast<Total>(IDENTITY);
    for (int i = 0; i < (int)p.width; ++i) {
      total = combine(total, gc_cast<Total>(row[i]));
      row[i] = gc_cast<Out>(total);
    }
  });
}
