// Many dense tensors in one launch. Each has a slot in the parameters, and a block takes one chunk of one of them.

constexpr int CHUNK = THREADS * ITEMS * VEC;

GC_INLINE const auto& own_slot(const Params& p) {
  int low = 0;
  GC_UNROLL for (int step = 128; step > 0; step /= 2)
    if (step < SLOTS && low + step < SLOTS && p.slots[low + step].first_block <= GC_BLOCK) low += step;
  return p.slots[low];
}

// A whole chunk that is aligned moves in vectors. In any other, neighbouring threads take neighbouring elements.
struct Chunk {
  Index first, length;
  bool takes_vectors;

  template <class Slot> __device__ __forceinline__ Chunk(const Params& p, const Slot& slot) {
    first = (GC_BLOCK - slot.first_block) * CHUNK;
    length = slot.count - first;
    takes_vectors = slot.is_aligned && length >= CHUNK;
  }

  // Past the end it gives `filler`.
  template <class S> __device__ __forceinline__ gc_held<S, VEC> load(const S* data, int item, S filler = {}) const {
    if (takes_vectors) return gc_hold<VEC>(data + first + (item * THREADS + threadIdx.x) * VEC);
    Vector<S, VEC> vector;
    GC_UNROLL for (int lane = 0; lane < VEC; ++lane) {
      const int at = (item * VEC + lane) * THREADS + threadIdx.x;
      vector.at[lane] = at < length ? data[first + at] : filler;
    }
    return gc_bit_cast<gc_held<S, VEC>>(vector);
  }

  template <class S> __device__ __forceinline__ void store(S* data, int item, Vector<S, VEC> vector) const {
    if (takes_vectors) return gc_store(data + first + (item * THREADS + threadIdx.x) * VEC, vector);
    GC_UNROLL for (int lane = 0; lane < VEC; ++lane) {
      const int at = (item * VEC + lane) * THREADS + threadIdx.x;
      if (at < length) data[first + at] = vector.at[lane];
    }
  }
};
