// Each value's deviation from its channel's centre, times a slope, plus an offset, and BACKWARD plus a multiple of the
// gradient. It ADDS another tensor before RELU. A thread keeps its channels' factors in registers, and bandwidth bounds
// it.

GC_KERNEL(channel_apply) {
  const Share own(p, GC_BLOCK);
  if (!own.is_present) return;
  const auto factor = [&](int which) {
    return gc_load<OWN_CHANNELS>(p.factors + ((i64)which * p.samples * p.channels.value + own.line));
  };
  const auto centre = factor(0), slope = factor(1), offset = factor(2), gain = factor(BACKWARD ? 3 : 0);
  GC_NO_UNROLL for (Index turn = own.split; turn < own.turns; turn += p.splits.value) {
    gc_held<T, VEC> inputs[ITEMS], seconds[ITEMS];
    own.load(p, p.input, turn, inputs);
    own.load<BACKWARD || ADDS>(p, BACKWARD ? p.grad : p.addend, turn, seconds);
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      auto values = gc_unpack<Acc, T, VEC>(inputs[item]);
      const auto second = gc_unpack<Acc, T, VEC>(seconds[item]);
      GC_UNROLL for (int i = 0; i < VEC; ++i) {
        const int c = i % OWN_CHANNELS;
        const Acc affine = (values.at[i] - centre.at[c]) * slope.at[c] + offset.at[c];
        // Running statistics do not depend on the input.
        values.at[i] = BACKWARD ? second.at[i] * gain.at[c] + (p.is_running ? 0 : affine)
                       : ADDS   ? affine + second.at[i]
                                : affine;
        if (RELU && values.at[i] < 0) values.at[i] = 0;
      }
      const Index position = own.position(turn, item);
      if (position < p.positions) gc_store(p.out + own.offset(p, position), gc_convert<T>(values));
    }
  }
}
