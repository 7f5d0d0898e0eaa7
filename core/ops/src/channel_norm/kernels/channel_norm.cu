// A whole forward call on a row-major tensor, a block for each group. It reads the group twice, the second time from
// the cache, so bandwidth bounds it when the groups are many and small.

GC_KERNEL(channel_norm) {
  const Index group = GC_BLOCK, count = p.group_size.value * p.positions;
  const Index first_line = group * p.group_size.value, first_channel = channel_of(p, first_line);
  // The planes of a batch norm's group are an image apart, and those of a group norm's are neighbouring channels.
  const auto offset = [&](Index position) {
    Index plane = gc_min(position, count - 1);
    const Index within = gc_divide(plane, p.plane);
    return ((first_line + plane * (p.is_batch ? p.channels.value : 1)) * p.plane.value + within) * VEC;
  };
  gc_held<T, VEC> held[ITEMS];
  const auto load = [&](Index first) {
    int present = 0;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      held[item] = gc_hold<VEC>(p.input + offset(first + item * THREADS));
      present += first + item * THREADS < count;
    }
    return present;
  };
  Moments<1> moments = {};
  Index first = threadIdx.x;
  GC_NO_UNROLL for (; first < count; first += THREADS * ITEMS)
    moments.add(held, load(first));
  const Statistics own = finish(p, group, reduce_lanes<THREADS>(moments, Merge()), threadIdx.x == 0);

  // Backwards, from what was read last.
  GC_NO_UNROLL for (first -= THREADS * ITEMS; first >= 0; first -= THREADS * ITEMS) {
    const int present = load(first);
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      if (item >= present) break;
      Index plane = first + item * THREADS;
      gc_divide(plane, p.plane);
      const Index channel = first_channel + (p.is_batch ? 0 : plane);
      const Acc slope = own.rstd * READ(weight, channel, 1), bias = READ(bias, channel, 0);
      auto values = gc_unpack<Acc, T, VEC>(held[item]);
      const auto addend =
          gc_unpack<Acc, T, VEC>(ADDS ? gc_hold<VEC>(p.addend + offset(first + item * THREADS)) : held[item]);
      GC_UNROLL for (int i = 0; i < VEC; ++i) {
        values.at[i] = (values.at[i] - own.mean) * slope + bias;
        if (ADDS) values.at[i] += addend.at[i];
        if (RELU && values.at[i] < 0) values.at[i] = 0;
      }
      gc_store(p.out + offset(first + item * THREADS), gc_convert<T>(values));
    }
  }
}
