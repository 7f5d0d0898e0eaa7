// multinomial with replacement, a block for each row. The weights become integers, so that their running sum does not
// depend on the block's size. That sum is kept at the end of each GROUP of categories, and a sample is a binary search
// for its group and then a pass through it. One compute unit's instructions bound a long row.

GC_INLINE u64 quantized(Acc weight, Acc largest) { return (u64)(weight / largest * Acc(0x1p38f)); }

GC_KERNEL(multinomial) {
  const Weights weights = own_weights(p);
  const Acc largest = largest_weight(p, weights);
  const auto share = [&](Index category) -> u64 {
    return category < p.categories && largest > 0 ? quantized(weights[category], largest) : 0;
  };
  auto* const ends = p.ends + GC_BLOCK * p.groups;
  u64 total = 0;
  for (Index first = 0; first < p.groups; first += THREADS) {
    const Index group = first + (Index)threadIdx.x;
    u64 own = 0;
    if (group < p.groups && largest > 0)
      for (const Acc weight : weights.group(p, group).at) own += quantized(weight, largest);
    const u64 earlier = total, before = sum_before(own, total);
    if (group < p.groups) ends[group] = (i64)(earlier + before + own);
    __syncthreads();
  }

  for (Index sample = threadIdx.x; sample < p.samples; sample += THREADS) {
    const Index element = GC_BLOCK * p.samples + sample;
    const Vector<u64, 4> targets = integers_below(total, gc_seed(p.generator), gc_offset(p.generator) + element / 4);
    const u64 target = targets.at[element % 4];
    Index low = 0, high = p.groups - 1;
    while (low < high) {
      const Index middle = low + (high - low) / 2;
      if ((u64)(i64)ends[middle] > target) high = middle;
      else low = middle + 1;
    }
    u64 sum = low > 0 ? (i64)ends[low - 1] : 0;
    Index category = low * GROUP;
    while (category < p.categories - 1 && (sum += share(category)) <= target) ++category;
    p.out[GC_BLOCK * p.out_row + sample * p.out_sample] = (i64)category;
  }
}
