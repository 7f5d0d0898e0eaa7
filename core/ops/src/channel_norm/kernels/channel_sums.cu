// One split's sums over the positions of each channel: their moments, or BACKWARD the sums of the gradient and of its
// products with the deviations. Bandwidth bounds it. It goes from the end, which is what the cache may still hold, and
// leaves the start there for the next pass.

typedef Moments<OWN_CHANNELS> State;

GC_KERNEL(channel_sums) {
  const Share own(p, p.samples * p.tiles.value * p.splits.value - 1 - GC_BLOCK);
  State state = {};
  Acc means[OWN_CHANNELS] = {};
  GC_UNROLL for (int i = 0; i < OWN_CHANNELS; ++i)
    if (BACKWARD && own.is_present) means[i] = READ(given_mean, group_of(p, own.line + i), 0);
  GC_NO_UNROLL for (Index turn = own.turns - p.splits.value + own.split; turn >= 0; turn -= p.splits.value) {
    gc_held<T, VEC> inputs[ITEMS], grads[ITEMS];
    own.load(p, p.input, turn, inputs);
    own.load<BACKWARD>(p, p.grad, turn, grads);
    int present = 0;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      present += own.position(turn, item) < p.positions;
    if (!BACKWARD) state.add(inputs, present);
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      if (!BACKWARD || item >= present) break;
      const auto input = gc_unpack<Acc, T, VEC>(inputs[item]), grad = gc_unpack<Acc, T, VEC>(grads[item]);
      GC_UNROLL for (int i = 0; i < VEC; ++i) {
        state.mean[i % OWN_CHANNELS] += grad.at[i];
        state.squares[i % OWN_CHANNELS] += grad.at[i] * (input.at[i] - means[i % OWN_CHANNELS]);
      }
    }
  }
  const auto combine = [](State a, const State& b) {
    if (!BACKWARD) return Merge()(a, b);
    GC_UNROLL for (int i = 0; i < OWN_CHANNELS; ++i) {
      a.mean[i] += b.mean[i];
      a.squares[i] += b.squares[i];
    }
    return a;
  };
  if constexpr (CHANNELS_LAST) state = reduce_strided_group(state, own.lanes, own.across, combine);
  else state = reduce_group(state, own.lanes, combine);
  if (own.lane != 0 || !own.is_present) return;
  GC_UNROLL for (int i = 0; i < OWN_CHANNELS; ++i) {
    const Index part = (own.line + i) * p.splits.value + own.split;
    gc_store<4, Acc>(p.partials + 4 * (i64)part, {{state.count, state.mean[i], state.squares[i], 0}});
  }
}
