// What both directions of the loss read.

enum Reduction { NONE, MEAN, SUM };

GC_INLINE i64 load_target(const Params& p, Index row) { return p.target[row * p.target_stride]; }

// -1 if the target is ignored, or is out of range, which fails the call.
GC_INLINE Index class_of(const Params& p, i64 target) {
  return target != p.ignored && gc_check_index(p.fault, TARGET, target, 0, p.classes.value) ? (Index)target : -1;
}

GC_INLINE Sum weight_of(const Params& p, Index chosen) {
  return p.weighted ? gc_cast<Sum>(p.weight[chosen * p.weight_stride]) : 1;
}
