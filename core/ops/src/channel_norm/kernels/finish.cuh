// Gives a group's statistics. The one thread that `writes` also saves them, and moves the running ones.
GC_INLINE Statistics finish(const Params& p, Index group, const Moments<1>& moments, bool writes) {
  const Acc squares = gc_max<Acc>(moments.squares[0], 0);
  const Statistics own =
      p.is_running ? given_statistics(p, group) : Statistics{moments.mean[0], gc_rsqrt(squares / p.count + p.eps)};
  if (!writes) return own;
  WRITE(mean, group, own.mean);
  WRITE(rstd, group, own.rstd);
  WRITE(running_mean, group, (1 - p.momentum) * READ(given_mean, group, 0) + p.momentum * own.mean);
  WRITE(running_var, group, (1 - p.momentum) * READ(given_spread, group, 0) + p.momentum * (squares / (p.count - 1)));
  return own;
}
