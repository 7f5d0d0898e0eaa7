// From partial moments to each group's statistics and its channels' factors. Some lanes share a group. Latency bounds
// it.

GC_KERNEL(channel_statistics) {
  const int lanes = 1 << p.lanes_log2, lane = threadIdx.x & (lanes - 1);
  const Index group = GC_BLOCK * (THREADS >> p.lanes_log2) + (Index)(threadIdx.x >> p.lanes_log2);
  const Index parts = group < p.statistics && !p.is_running ? p.group_size.value * p.splits.value : 0;
  Moments<1> moments = {};
  _Pragma("unroll 4") for (Index part = lane; part < parts; part += lanes) {
    const Vector<Acc, 4> partial = gc_load<4>(p.partials + 4 * ((i64)group * parts + part));
    moments = Merge()(moments, Moments<1>{partial.at[0], {partial.at[1]}, {partial.at[2]}});
  }
  moments = reduce_group<false, true>(moments, lanes, Merge());
  if (group >= p.statistics) return;
  const Statistics own = finish(p, group, moments, lane == 0);
  const i64 lines = p.samples * p.channels.value;
  for (Index member = lane; member < p.group_size.value; member += lanes) {
    const Index line = group * p.group_size.value + member, channel = channel_of(p, line);
    p.factors[line] = own.mean;
    p.factors[lines + line] = own.rstd * READ(weight, channel, 1);
    p.factors[2 * lines + line] = READ(bias, channel, 0);
  }
}
