// Rounds a block's queries or points to f16 for the filter, LANES threads to a row. Bandwidth bounds it.
//
// Points are centred, under cosine after they are normalised. That moves all of a query's scores alike, so a query
// itself is centred only for distances.

GC_KERNEL(knn_round) {
  const Index count = OF_QUERIES ? p.query_count : p.point_count, rows = p.batch_count * count;
  const Index own = GC_BLOCK * (THREADS / LANES) + (Index)threadIdx.x / LANES, row = gc_min(own, rows - 1);
  const Index batch = row / count;
  const Query* const query = p.queries + (OF_QUERIES ? query_offsets(p, batch, row % count).of[0] : 0);
  const Point* const point = OF_QUERIES ? p.points : point_row(p, batch, row % count);
  const auto given = [&](Index first) {
    return OF_QUERIES ? load_features<QUERY_VEC>(p, query, p.queries_feature, first)
                      : load_features<POINT_VEC>(p, point, p.points_feature, first);
  };
  const auto centre = [&](Index first) { return gc_load<4>(p.centre + (batch * p.padded_features + first)); };
  const auto length_of = [&](auto load) {
    f64 square = 0;
    _Pragma("unroll 4") for (Index first = threadIdx.x % LANES * 4; first < p.features; first += LANES * 4) {
      const Vector<f32, 4> values = load(first);
      GC_UNROLL for (int i = 0; i < 4; ++i)
        square += (f64)values.at[i] * (f64)values.at[i];
    }
    return sqrt(reduce_lanes<LANES>(square, [](f64 a, f64 b) { return a + b; }));
  };
  f32 scale = 1;
  if (METRIC == COSINE && !OF_QUERIES) {
    const f64 length = length_of(given);
    scale = length == 0 ? 0 : length <= 0x1p100 ? (f32)(1 / length) : not_a_number();
  }
  const auto moved = [&](Index first) {
    Vector<f32, 4> values = given(first);
    if (OF_QUERIES && METRIC != EUCLIDEAN) return values;
    const Vector<f32, 4> origin = centre(first);
    GC_UNROLL for (int i = 0; i < 4; ++i)
      values.at[i] = values.at[i] * scale - origin.at[i];
    return values;
  };
  const f64 length = length_of(moved);
  // The products of anything else may leave f32's range.
  bool usable = length == 0 || (length >= 0x1p-40 && length <= 0x1p40);
  RowStats stats = {(f32)length, METRIC == EUCLIDEAN ? (f32)(length * length) : 0};
  if (OF_QUERIES && METRIC == EUCLIDEAN) stats = {-2 * stats.factor, ROUNDING * stats.offset};
  if (OF_QUERIES && METRIC != EUCLIDEAN) {
    const f64 offset = length_of(centre);
    // All of a zero query's scores tie.
    usable &= length > 0 && offset <= 0x1p40;
    stats = {-1, ROUNDING * (f32)(offset + (METRIC == COSINE))};
  }
  if (own >= rows) return;

  stats.factor /= SCALED_LENGTH;
  if (threadIdx.x % LANES == 0) ((RowStats*)p.stats)[row] = usable ? stats : RowStats{not_a_number(), not_a_number()};
  const f32 stretch = usable && length > 0 ? SCALED_LENGTH / (f32)length : 0;
  _Pragma("unroll 4") for (Index first = threadIdx.x % LANES * 4; first < p.padded_features; first += LANES * 4) {
    Vector<f32, 4> values = {};
    if (first < p.features && usable) values = moved(first);
    GC_UNROLL for (int i = 0; i < 4; ++i)
      values.at[i] *= stretch;
    gc_store(p.rounded + (row * p.padded_features + first), gc_convert<f16>(values));
  }
}
