// Where there are clusters, a block finds the squared distances from 16 rows to each centre, directly. The centres
// themselves follow x2's rows. Arithmetic bounds it.

constexpr int AT_ONCE = 8, PARTS_IN_RUN = 4;

struct Squares {
  f32 at[AT_ONCE];
  __device__ void add(const Squares& other) {
    GC_UNROLL for (int i = 0; i < AT_ONCE; ++i) at[i] += other.at[i];
  }
};

GC_RESIDENT_KERNEL(euclidean_table, 2) {
  Index batch = GC_BLOCK;
  const Index first = gc_divide(batch, p.groups) * 16, first_as_centre = first - p.padded_m - p.padded_n;
  const int count = p.centre_counts[batch];
  if (count == 1 || first_as_centre >= count) return;
  const Points points(p, batch, first);
  const f32* const centres = centre_of(p, batch, 0);
  const auto load_centre = [&](int centre, Index feature) {
    return gc_load<4>(centres + (gc_min(centre, count - 1) * p.steps * DEPTH + feature));
  };
  const auto load_row = [&](int half, Index part) {
    const Index feature = own_feature(gc_min(part, 2 * p.steps - 1));
    return first_as_centre < 0 ? points.load(half, feature) : load_centre(first_as_centre + own_row(half), feature);
  };
  GC_NO_UNROLL for (int first_centre = 0; first_centre < count; first_centre += AT_ONCE) {
    Squares run[2] = {}, total[2] = {};
    Vector<f32, 4> next[2] = {load_row(0, own_team()), load_row(1, own_team())};
    GC_NO_UNROLL for (Index part = own_team(); part < 2 * p.steps; part += TEAMS) {
      const Vector<f32, 4> values[2] = {next[0], next[1]};
      GC_UNROLL for (int half = 0; half < 2; ++half) next[half] = load_row(half, part + TEAMS);
      GC_UNROLL for (int j = 0; j < AT_ONCE; ++j) {
        const Vector<f32, 4> centre = load_centre(first_centre + j, own_feature(part));
        GC_UNROLL for (int i = 0; i < 8; ++i) {
          const f32 difference = values[i / 4].at[i % 4] - centre.at[i % 4];
          run[i / 4].at[j] += difference * difference;
        }
      }
      if ((u32)part / TEAMS % PARTS_IN_RUN != PARTS_IN_RUN - 1 && part + TEAMS < 2 * p.steps) continue;
      // Kahan summation, so that the error is that of one run.
      GC_UNROLL for (int i = 0; i < 2 * AT_ONCE; ++i) {
        f32 &sum = total[i % 2].at[i / 2], &rest = run[i % 2].at[i / 2];
        const f32 before = sum;
        sum += rest;
        rest -= sum - before;
      }
    }
    reduce_block(total);
    Term* const table = (Term*)p.table + ((i64)batch * CENTRES + first_centre) * p.table_row + first;
    GC_UNROLL for (int i = 0; i < 2 * AT_ONCE; ++i)
      if (threadIdx.x < TEAM && threadIdx.x % 4 == i / 2 % 4)
        table[i / 2 * p.table_row + own_row(i % 2)] = {total[i % 2].at[i / 2]};
  }
}
