// From partial sums to the factors of each group's channels, and after those tasks to each channel's gradients. Some
// lanes share a task. Latency bounds it.

struct Sums {
  Acc plain, centred;
};

GC_KERNEL(channel_gradients) {
  const int lanes = 1 << p.lanes_log2, lane = threadIdx.x & (lanes - 1);
  const Index task = GC_BLOCK * (THREADS >> p.lanes_log2) + (Index)(threadIdx.x >> p.lanes_log2);
  const Index channel = task - p.statistics;
  const bool is_group = channel < 0;
  const Index members = is_group ? p.group_size.value : channel < p.channels.value ? p.samples : 0;
  Sums sums = {};
  _Pragma("unroll 4") for (Index part = lane; part < members * p.splits.value; part += lanes) {
    Index member = part;
    const Index split = gc_divide(member, p.splits);
    const Index line = is_group ? task * members + member : member * p.channels.value + channel;
    const Vector<Acc, 4> partial = gc_load<4>(p.partials + 4 * ((i64)line * p.splits.value + split));
    const Acc weight = is_group ? READ(weight, channel_of(p, line), 1) : 1;
    sums.plain += weight * partial.at[1];
    sums.centred += weight * partial.at[2] * given_statistics(p, group_of(p, line)).rstd;
  }
  sums = reduce_group<false, true>(sums, lanes,
                                   [](Sums a, Sums b) { return Sums{a.plain + b.plain, a.centred + b.centred}; });
  if (!is_group) {
    if (members == 0 || lane != 0) return;
    WRITE(grad_weight, channel, sums.centred);
    WRITE(grad_bias, channel, sums.plain);
    return;
  }
  const Statistics own = given_statistics(p, task);
  const i64 lines = p.samples * p.channels.value;
  for (Index member = lane; member < members; member += lanes) {
    const Index line = task * members + member;
    p.factors[line] = own.mean;
    p.factors[lines + line] = -(sums.centred / p.count) * own.rstd * own.rstd;
    p.factors[2 * lines + line] = -(sums.plain / p.count) * own.rstd;
    p.factors[3 * lines + line] = own.rstd * READ(weight, channel_of(p, line), 1);
  }
}
