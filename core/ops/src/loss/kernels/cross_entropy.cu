// A block reads its row for the largest logit and the sum of exponentials, and reads it again, from the end that is
// still in the cache, to write the gradient. Bandwidth bounds it.

struct Total {
  Acc largest, sum;
};

// Even where both are minus infinity.
GC_INLINE Acc ratio(Acc logit, Acc largest) { return logit < -Limits<Acc>::largest ? 0 : gc_fast_exp(logit - largest); }

GC_KERNEL(cross_entropy) {
  const T* const input = p.input + GC_BLOCK * p.input_row;
  const i64 target = p.target[GC_BLOCK * p.target_row];
  const bool counts = target != p.ignored && gc_check_index(p.fault, TARGET, target, 0, p.classes);
  const Acc lowest = gc_bit_cast<f32>(0xff800000u),
            chosen = counts ? gc_cast<Acc>(input[(Index)target * p.input_class]) : 0;
  gc_held<T, VEC> held[ITEMS];
  const auto load = [&](Index first) {
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      const Index start = first + item * (THREADS * VEC);
      if (start < p.classes) held[item] = gc_hold<VEC>(input + start * p.input_class);
    }
  };
  Total total = {lowest, 0};
  Index first = threadIdx.x * VEC;
  GC_NO_UNROLL for (; first < p.classes; first += THREADS * ITEMS * VEC) {
    load(first);
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      if (first + item * (THREADS * VEC) >= p.classes) break;
      const auto logits = gc_unpack<Acc, T, VEC>(held[item]);
      Acc largest = total.largest;
      for (const Acc logit : logits.at) largest = gc_max(largest, logit);
      total = {largest, total.sum * ratio(total.largest, largest)};
      for (const Acc logit : logits.at) total.sum += ratio(logit, largest);
    }
  }
  // In place, every thread must have read the target's logit by now.
  __syncthreads();
  total = reduce_lanes<THREADS>(total, [](Total a, Total b) {
    const Acc largest = gc_max(a.largest, b.largest);
    return Total{largest, a.sum * ratio(a.largest, largest) + b.sum * ratio(b.largest, largest)};
  });
  if (threadIdx.x == 0) p.loss[GC_BLOCK * p.loss_row] = counts ? total.largest - chosen + gc_log(total.sum) : 0;

  const Acc grad = p.grad_output[GC_BLOCK * p.grad_output_row], scale = grad / total.sum;
  GC_NO_UNROLL for (first -= THREADS * ITEMS * VEC; first >= 0; first -= THREADS * ITEMS * VEC) {
    load(first);
    GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
      const Index start = first + item * (THREADS * VEC);
      if (start >= p.classes) break;
      auto values = gc_unpack<Acc, T, VEC>(held[item]);
      GC_UNROLL for (int i = 0; i < VEC; ++i)
        values.at[i] =
            counts ? scale * gc_fast_exp(values.at[i] - total.largest) - (start + i == (Index)target ? grad : 0) : 0;
      gc_store(p.out + (GC_BLOCK * p.out_row + start * p.out_class), gc_convert<T>(values));
    }
  }
}
