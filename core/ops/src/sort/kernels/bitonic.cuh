// Bitonic sorting networks on entries in registers. They use nothing of a kernel but THREADS.
//
// `Items` are one thread's N entries. A run is the items of an aligned group of `run` threads, in order, where `run` is
// a power of two up to THREADS. Every thread of the block must call each function that takes items, with the same
// `run`.

template <class E, int N> struct Items {
  E at[N];
};

// Shared memory for the entry at `position` among all of the block's items. It is padded so that neither
// neighbouring threads nor neighbouring positions have bank conflicts.
template <class E, int N> GC_INLINE E& staged(u32 position) {
  __shared__ E entries[N][THREADS + 16 / sizeof(E)];
  return entries[position % N][position / N];
}

template <class E, int N> GC_INLINE void stage(const Items<E, N>& items) {
  // An earlier use may still be reading.
  __syncthreads();
  GC_UNROLL for (int i = 0; i < N; ++i)
    staged<E, N>(threadIdx.x * N + i) = items.at[i];
  __syncthreads();
}

// The items of thread threadIdx.x ^ lanes.
template <class E, int N> GC_INLINE Items<E, N> items_of(Items<E, N> items, int lanes) {
  if (lanes >= GC_WARP) {
    stage(items);
    GC_UNROLL for (int i = 0; i < N; ++i)
      items.at[i] = staged<E, N>((threadIdx.x ^ lanes) * N + i);
  } else if (lanes > 0) {
    GC_UNROLL for (int i = 0; i < N; ++i)
      items.at[i] = items.at[i].shuffled(lanes);
  }
  return items;
}

// Keeps the better of each entry and its partner in `theirs`, or with `worse`, the other one.
template <bool MIRRORED, class E, int N>
GC_INLINE void compare_exchange(Items<E, N>& items, const Items<E, N>& theirs, bool worse) {
  GC_UNROLL for (int i = 0; i < N; ++i) {
    const E other = theirs.at[MIRRORED ? N - 1 - i : i];
    items.at[i] = E::pick((other < items.at[i]) != worse, other, items.at[i]);
  }
}

// Orders each of a thread's entries i with its entry i ^ apart.
template <class E, int N> GC_INLINE void compare_exchange_own(Items<E, N>& items, int apart) {
  GC_UNROLL for (int i = 0; i < N; ++i) {
    if ((i ^ apart) < i) continue;
    const E a = items.at[i], b = items.at[i ^ apart];
    const bool swaps = b < a;
    items.at[i] = E::pick(swaps, b, a);
    items.at[i ^ apart] = E::pick(swaps, a, b);
  }
}

// Sorts runs that are bitonic: they rise and then fall, or are a rotation of that.
template <class E, int N> GC_INLINE void bitonic_merge(Items<E, N>& items, int run) {
  GC_NO_UNROLL for (int apart = run / 2; apart > 0; apart /= 2)
    compare_exchange<false>(items, items_of(items, apart), threadIdx.x & apart);
  GC_UNROLL for (int apart = N / 2; apart > 0; apart /= 2)
    compare_exchange_own(items, apart);
}

template <class E, int N> GC_INLINE void bitonic_sort(Items<E, N>& items, int run) {
  GC_UNROLL for (int half = 1; half < N; half *= 2) {
    compare_exchange_own(items, 2 * half - 1);
    GC_UNROLL for (int apart = N / 4; apart > 0; apart /= 2)
      if (apart < half) compare_exchange_own(items, apart);
  }
  GC_NO_UNROLL for (int half = 1; half < run; half *= 2) {
    compare_exchange<true>(items, items_of(items, 2 * half - 1), threadIdx.x & half);
    bitonic_merge(items, half);
  }
}

// Makes the sorted run `best` the better half of itself and the sorted run `other` of the threads `apart` away.
template <class E, int N>
GC_INLINE void keep_best(Items<E, N>& best, const Items<E, N>& other, int run, int apart = 0) {
  compare_exchange<true>(best, items_of(other, apart | (run - 1)), false);
  bitonic_merge(best, run);
}

// Gives each sorted run in an aligned group of `lanes` threads the best of them all.
template <class E, int N> GC_INLINE void merge_runs(Items<E, N>& best, int run, int lanes) {
  GC_NO_UNROLL for (int apart = run; apart < lanes; apart *= 2)
    keep_best(best, best, run, apart);
}
