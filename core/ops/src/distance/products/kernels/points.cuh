// Reads a block's 16 rows of x1 or x2, as `split.cuh` shares them out.

struct Points {
  const T* rows[2];
  Index stride, features;

  // `first` counts x1's padded rows and then x2's. A row past the end repeats the last one, and its results are dropped.
  __device__ __forceinline__ Points(const Params& p, Index batch, Index first) : features(p.k) {
    const bool is_x2 = first >= p.padded_m;
    const Offsets<Index, 3> offsets = gc_offsets(p.batch, batch);
    stride = is_x2 ? p.x2_feature : p.x1_feature;
    GC_UNROLL for (int half = 0; half < 2; ++half) {
      const Index row = first + own_row(half);
      rows[half] = is_x2 ? p.x2 + (offsets.of[1] + gc_min(row - p.padded_m, p.n - 1) * p.x2_row)
                         : p.x1 + (offsets.of[0] + gc_min(row, p.m - 1) * p.x1_row);
    }
  }

  // Four features, or zeros past the end.
  __device__ __forceinline__ Vector<f32, 4> load(int half, Index feature) const {
    Vector<f32, 4> values = {};
    GC_UNROLL for (int i = 0; i < 4; i += VEC) {
      if (feature + i >= features) continue;
      const Vector<T, VEC> vector = gc_load<VEC>(rows[half] + (VEC > 1 ? feature : (feature + i) * stride));
      GC_UNROLL for (int j = 0; j < VEC; ++j) values.at[i + j] = gc_cast<f32>(vector.at[j]);
    }
    return values;
  }
};

GC_INLINE const f32* centre_of(const Params& p, Index batch, int centre) {
  return p.centres + ((i64)batch * CENTRES + centre) * (p.steps * DEPTH);
}
