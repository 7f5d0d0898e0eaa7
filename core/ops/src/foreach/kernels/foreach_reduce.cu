// The largest value or a norm of each chunk of many dense tensors. A block holds its chunk in registers, so it can
// scale the squares by the largest at no further read, and bandwidth bounds it.

enum Method { LARGEST, LARGEST_MAGNITUDE, MAGNITUDES, SQUARES };

GC_KERNEL(foreach_reduce) {
  const auto& slot = own_slot(p);
  const Chunk chunk(p, slot);
  const Acc lowest = METHOD == LARGEST ? gc_bit_cast<f32>(0xff800000u) : 0;
  gc_held<T, VEC> held[ITEMS];
  GC_UNROLL for (int item = 0; item < ITEMS; ++item)
    held[item] = chunk.load(slot.input + slot.input_start, item, gc_cast<T>(lowest));
  const auto reduce = [&](auto transform, auto combine) {
    Acc total = lowest;
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      const Vector<Acc, VEC> values = gc_unpack<Acc, T, VEC>(held[item]);
      GC_UNROLL for (int lane = 0; lane < VEC; ++lane)
        total = combine(total, transform(values.at[lane]));
    }
    return reduce_lanes<THREADS>(total, combine);
  };
  const auto add = [](Acc a, Acc b) { return a + b; };
  const auto magnitude = [](Acc x) { return gc_abs(x); };
  Acc result;
  if (METHOD == LARGEST) result = reduce([](Acc x) { return x; }, [](Acc a, Acc b) { return a != a || a > b ? a : b; });
  else if (METHOD == MAGNITUDES) result = reduce(magnitude, add);
  else result = reduce(magnitude, [](Acc a, Acc b) { return gc_max_magnitude(a, b); });
  if (METHOD == SQUARES) {
    const Acc scale = depends_on_scale(result) ? scale_for(result) : 1, inverse = 1 / scale;
    result = scale * gc_sqrt(reduce([&](Acc x) { return x * inverse * (x * inverse); }, add));
  }
  if (threadIdx.x == 0) slot.out[slot.out_start + (GC_BLOCK - slot.first_block)] = gc_cast<Out>(result);
}
