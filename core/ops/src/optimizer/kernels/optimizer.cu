// A step of Adam or SGD over many dense tensors. A thread loads ITEMS vectors of a parameter, its gradient and its
// state, and stores them again, so bandwidth bounds it.

enum { PARAM, GRAD, FIRST_STATE, SECOND_MOMENT };

#if IS_ADAM
// 1 - (1 - rate)^step, with no cancellation.
GC_INLINE Acc bias_correction(Acc rate, Acc step) {
  if constexpr (sizeof(Acc) == 4) return -expm1f(step * log1pf(-rate));
  else return -expm1(step * log1p(-rate));
}
#endif

GC_KERNEL(optimizer) {
  const auto& slot = own_slot(p);
  const Chunk chunk(p, slot);
  gc_held<T, VEC> held[ITEMS][TENSORS];
  GC_UNROLL for (int i = 0; i < ITEMS * TENSORS; ++i)
    held[i / TENSORS][i % TENSORS] = chunk.load(slot.tensors[i % TENSORS].from, i / TENSORS);
  const Acc lr = gc_cast<Acc>(LR), grad_scale = gc_cast<Acc>(GRAD_SCALE);
  const bool skips = gc_cast<Acc>(FOUND_INF) == 1;
#if IS_ADAM
  const Acc step = gc_cast<Acc>(*slot.step), rate1 = 1 - p.beta1;
  const Acc step_size = lr / bias_correction(rate1, step), unbias = gc_rsqrt(bias_correction(p.rate2, step));
#endif

  GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
    Vector<Acc, VEC> values[TENSORS];
    GC_UNROLL for (int i = 0; i < TENSORS; ++i)
      values[i] = gc_unpack<Acc, T, VEC>(held[item][i]);
    GC_UNROLL for (int lane = 0; lane < VEC; ++lane) {
      if (skips) break;
      Acc& param = values[PARAM].at[lane];
      values[GRAD].at[lane] /= grad_scale;
      Acc grad = p.maximize ? -values[GRAD].at[lane] : values[GRAD].at[lane];
      const Acc decay = p.weight_decay == 0 ? 0 : p.weight_decay * param;
#if IS_ADAM
      if (p.is_decoupled) param -= lr * decay;
      else grad += decay;
      Acc &mean = values[FIRST_STATE].at[lane], &square = values[SECOND_MOMENT].at[lane];
      mean = p.beta1 * mean + rate1 * grad;
      square = (1 - p.rate2) * square + p.rate2 * grad * grad;
      // AMSGrad has one more tensor, the largest so far.
      Acc& used = values[TENSORS - 1].at[lane];
      used = gc_max_magnitude(used, square);
      param -= step_size * mean / (gc_sqrt(used) * unbias + p.eps);
#else
      grad += decay;
      if (TENSORS > FIRST_STATE) {
        Acc& buffer = values[TENSORS - 1].at[lane];
        buffer = p.is_first_step ? grad : p.momentum * buffer + p.undamped * grad;
        grad = p.nesterov ? grad + p.momentum * buffer : buffer;
      }
      param -= lr * grad;
#endif
    }
    GC_UNROLL for (int i = 0; i < TENSORS; ++i) {
      const bool is_unchanged = i == GRAD && grad_scale == 1 && slot.tensors[i].to == slot.tensors[i].from;
      if (!is_unchanged) chunk.store(slot.tensors[i].to, item, gc_convert<T>(values[i]));
    }
  }
}
