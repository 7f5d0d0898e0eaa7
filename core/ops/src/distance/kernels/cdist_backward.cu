// One of cdist's two gradients. A block takes ROWS own rows by FEATURES features, keeps them and their sums in
// registers, and steps through the other rows DEPTH at a time in a fixed order, so it needs no atomics and no
// buffer of differences. Arithmetic bounds it: three to five instructions for each pair and feature.

constexpr int ACROSS = FEATURES / 4, ROWS = THREADS / ACROSS * OWN_ROWS;

// A stage takes the slow path if it has any of these:
//   - a subnormal distance
//   - where signs are taken, a value that is not finite
//   - at p = 2, a gradient whose ratio to its distance is out of range
//   - where roots are taken, a value so small or a distance so large that a difference's ratio to it could underflow
GC_INLINE bool is_normal(Acc value) {
  return gc_abs(value) >= Limits<Acc>::smallest_normal && gc_abs(value) <= Limits<Acc>::largest;
}
constexpr bool TAKES_SIGNS = NORM == ONE || NORM == LARGEST;
constexpr bool TAKES_ROOTS = (NORM == HALF && INTEGER_PART == 1) || NORM == GENERAL || NORM == FRACTION;
constexpr Acc SMALL_VALUE = 0x1p-60f, LARGE_DISTANCE = 0x1p40f;

GC_INLINE bool needs_slow_path(Acc value) {
  if constexpr (TAKES_ROOTS) return value != 0 && gc_abs(value) < SMALL_VALUE;
  return TAKES_SIGNS && !(gc_abs(value) <= Limits<Acc>::largest);
}

// (gap * scale)^exponent, where that product underflows.
GC_COLD Acc power_of_tiny_ratio(Acc gap, Acc scale, Acc exponent) {
  return gc_pow(gap, exponent) * gc_pow(scale, exponent);
}

template <bool SLOW_PATH> GC_INLINE Acc sign_of(Acc d) { return SLOW_PATH && d != d ? d : Acc(d > 0) - Acc(d < 0); }

// What a pair's terms share. `scale` is 1 / distance, or at p = infinity the distance itself.
GC_INLINE void weigh(const Params& p, Acc grad, Acc distance, Acc& weight, Acc& scale) {
  constexpr Acc SMALLEST = Limits<Acc>::smallest_normal;
  weight = grad;
  scale = distance;
  if constexpr (!TAKES_SIGNS) {
    // The inverse of a subnormal distance overflows, so such a pair's differences are scaled up first.
    scale = 1 / (distance < SMALLEST ? distance * (-1 / SMALLEST) : distance);
    if (distance == 0) weight = scale = 0;
  }
}

// The slope of a distance along the difference `d`. A negative `scale` still lacks the factor 1 / smallest normal.
template <bool SLOW_PATH> GC_INLINE Acc slope(const Params& p, Acc d, Acc scale) {
  if constexpr (NORM == ONE) return sign_of<SLOW_PATH>(d);
  else if constexpr (NORM == LARGEST) return sign_of<SLOW_PATH>(d) * Acc(gc_abs(d) == scale);
  else {
    const Acc signed_ratio = SLOW_PATH && scale < 0 ? d / Limits<Acc>::smallest_normal * -scale : d * scale;
    const Acc ratio = gc_min(gc_abs(signed_ratio), p.ratio_limit);
    if (SLOW_PATH && TAKES_ROOTS && ratio < Limits<Acc>::smallest_normal && d != 0 && scale > 0 && p.power < 2)
      return gc_copysign(power_of_tiny_ratio(gc_abs(d), scale, p.power - 1), d);
    if constexpr (NORM == TWO) return signed_ratio;
    else if constexpr (NORM == INTEGER) return gc_copysign(integer_power<INTEGER_PART - 1>(ratio), d);
    else if constexpr (NORM == HALF)
      return gc_copysign(integer_power<INTEGER_PART - 1>(ratio) * gc_fast_sqrt(ratio), d);
    else if constexpr (NORM == GENERAL) return gc_copysign(gc_fast_exp2((p.power - 1) * gc_fast_log2(ratio)), d);
    else return ratio == 0 ? 0 : gc_copysign(gc_exp2((p.power - 1) * gc_log2(ratio)), d);
  }
}

struct alignas(16) Stage {
  Acc weight[DEPTH][ROWS + 4], scale[DEPTH][ROWS + 4], other[DEPTH][FEATURES];
};

template <bool SLOW_PATH>
GC_INLINE void add_stage(const Params& p, const Stage& stage, int depth, const Acc (&own)[OWN_ROWS][4],
                         Acc (&run)[OWN_ROWS][4]) {
  const int row = threadIdx.x / ACROSS * OWN_ROWS, feature = threadIdx.x % ACROSS * 4;
  _Pragma("unroll 4") for (int j = 0; j < depth; ++j) {
    const Vector<Acc, OWN_ROWS> weight = gc_load<OWN_ROWS>(&stage.weight[j][row]);
    const Vector<Acc, OWN_ROWS> scale = gc_load<OWN_ROWS>(&stage.scale[j][row]);
    const Vector<Acc, 4> other = gc_load<4>(&stage.other[j][feature]);
    GC_UNROLL for (int i = 0; i < OWN_ROWS; ++i) GC_UNROLL
      for (int k = 0; k < 4; ++k)
        run[i][k] += NORM == TWO && !SLOW_PATH
                         ? weight.at[i] * scale.at[i] * (own[i][k] - other.at[k])
                         : weight.at[i] * slope<SLOW_PATH>(p, own[i][k] - other.at[k], scale.at[i]);
  }
}

GC_RESIDENT_KERNEL(cdist_backward, sizeof(Acc) == 4 ? 2 : 1) {
  __shared__ Stage stage;
  Index position = GC_BLOCK;
  const Index first_feature = gc_divide(position, p.across) * FEATURES, first_row = gc_divide(position, p.down) * ROWS;
#if RECOMPUTES
  if (!gc_block_any(threadIdx.x < ROWS && p.flags[gc_min(first_row + (Index)threadIdx.x, p.m - 1)])) return;
#endif
  const Index split = gc_divide(position, p.splits);
  const Offsets<Index, 5> kept = gc_offsets(p.kept, position);
  const Index row = first_row + (Index)threadIdx.x / ACROSS * OWN_ROWS;
  const Index feature = first_feature + (Index)threadIdx.x % ACROSS * 4;

  Acc own[OWN_ROWS][4] = {}, run[OWN_ROWS][4] = {}, total[OWN_ROWS][4] = {};
#define EACH_OWN GC_UNROLL for (int i = 0; i < OWN_ROWS; ++i) GC_UNROLL for (int k = 0; k < 4; ++k)
  EACH_OWN if (row + i < p.m && feature + k < p.k) own[i][k] =
      gc_cast<Acc>(p.own[kept.of[3] + (row + i) * p.own_row + (feature + k) * p.own_feature]);

  bool own_needs_slow_path = false;
  EACH_OWN own_needs_slow_path |= needs_slow_path(own[i][k]);

  // Neighbouring threads read along whichever side of the distances is contiguous.
  const bool along_other = p.distance_other == 1;
  const Index end = gc_min(p.steps, (split + 1) * p.span);
  constexpr int PAIRS = (DEPTH * ROWS + THREADS - 1) / THREADS, OTHERS = (DEPTH * FEATURES + THREADS - 1) / THREADS;
  auto own_of = [&](u32 slot) -> int { return along_other ? slot / DEPTH : slot % ROWS; };
  auto other_of = [&](u32 slot) -> int { return along_other ? slot % DEPTH : slot / ROWS; };
  T grads[PAIRS], others[OTHERS];
  Acc distances[PAIRS] = {};
  // Loads a step into registers, and gives its depth. The next is fetched while this one is added.
  auto fetch = [&](Index batch) -> int {
    const Index first = gc_divide(batch, p.steps_per_batch) * DEPTH;
    const Offsets<Index, 3> summed = gc_offsets(p.summed, batch);
    GC_UNROLL for (int n = 0; n < PAIRS; ++n) {
      const u32 slot = threadIdx.x + n * THREADS;
      const Index i = first_row + own_of(slot), j = first + other_of(slot);
      const bool present = slot < DEPTH * ROWS && i < p.m && j < p.n;
      grads[n] = present ? p.grad[kept.of[1] + summed.of[1] + i * p.grad_own + j * p.grad_other] : T{};
      if (NORM != ONE)
        distances[n] =
            present ? gc_cast<Acc>(p.distance[kept.of[2] + summed.of[2] + i * p.distance_own + j * p.distance_other])
                    : 0;
    }
    GC_UNROLL for (int n = 0; n < OTHERS; ++n) {
      const u32 slot = threadIdx.x + n * THREADS;
      const Index j = first + (int)(slot / FEATURES), k = first_feature + (int)(slot % FEATURES);
      const bool present = slot < DEPTH * FEATURES && j < p.n && k < p.k;
      others[n] = present ? p.other[kept.of[0] + summed.of[0] + j * p.other_row + k * p.other_feature] : T{};
    }
    return gc_min<Index>(DEPTH, p.n - first);
  };
  int next_depth = split * p.span < end ? fetch(split * p.span) : 0;
  GC_NO_UNROLL for (Index step = split * p.span; step < end; ++step) {
    const int depth = next_depth;
    __syncthreads();
    bool slow_path = own_needs_slow_path;
    GC_UNROLL for (int n = 0; n < PAIRS; ++n) {
      const u32 slot = threadIdx.x + n * THREADS;
      if (slot >= DEPTH * ROWS) continue;
      Acc weight, scale;
      weigh(p, gc_cast<Acc>(grads[n]), distances[n], weight, scale);
      slow_path |= scale < 0 || (NORM == TWO && weight != 0 && !is_normal(weight * scale));
      slow_path |= TAKES_ROOTS && distances[n] > LARGE_DISTANCE;
      stage.weight[other_of(slot)][own_of(slot)] = weight;
      stage.scale[other_of(slot)][own_of(slot)] = scale;
    }
    GC_UNROLL for (int n = 0; n < OTHERS; ++n) {
      const u32 slot = threadIdx.x + n * THREADS;
      slow_path |= needs_slow_path(gc_cast<Acc>(others[n]));
      if (slot < DEPTH * FEATURES) stage.other[slot / FEATURES][slot % FEATURES] = gc_cast<Acc>(others[n]);
    }
    if (step + 1 < end) next_depth = fetch(step + 1);
    if (gc_block_any(slow_path)) add_stage<true>(p, stage, depth, own, run);
    else add_stage<false>(p, stage, depth, own, run);
    if ((step + 1) % (RUN / DEPTH) == 0) EACH_OWN fold_keeping_infinity(total[i][k], run[i][k]);
  }

  Out* out = p.out + (kept.of[4] + split * p.out_split);
  EACH_OWN if (row + i < p.m && feature + k < p.k) out[(row + i) * p.out_row + (feature + k) * p.out_feature] =
      gc_cast<Out>(total[i][k] + run[i][k]);
}
