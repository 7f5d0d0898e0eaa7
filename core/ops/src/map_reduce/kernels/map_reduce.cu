// An expression with sums and maxima over its rows. A group of threads shares a row, and passes over it once for each
// of the STAGES of reductions and once for the outputs. A row of ONE_CHUNK stays in registers throughout, and a longer
// one is read again from cache. Bandwidth bounds it.

template <bool IS_SUM, class T> GC_INLINE T combine(T a, T b) { return IS_SUM ? a + b : a != a || a > b ? a : b; }

#define START(name, type, is_sum, own) partial.name = is_sum ? 0 : -gc_bit_cast<f32>(0x7f800000u);
#define ADD(name, type, is_sum, own) \
  if (own == stage) partial.name = combine<is_sum>(partial.name, kept.name);
#define FINISH(name, type, is_sum, own) \
  if (own == stage)                     \
    totals.name = reduce_group(partial.name, lanes, [](type a, type b) { return combine<is_sum>(a, b); });
#define PUT_ROW(name, is_vectorized, offset, step) p.name[offset] = kept.name;

GC_KERNEL(map_reduce) {
  const int lanes = 1 << p.lane_bits, lane = threadIdx.x & (lanes - 1);
  const Index row = GC_BLOCK * (THREADS >> p.lane_bits) + (Index)(threadIdx.x >> p.lane_bits);
  // A vector that does not exist reads the first instead, so that no branch keeps the loads apart.
  Place place;
  locate<0, ROW_START>(p, row < p.rows ? row : 0, place);
  Place places[ITEMS];
  Held held[ITEMS];
  Totals totals = {};
  GC_UNROLL for (int stage = 0; stage < STAGES + (HAS_OUTPUTS || STAGES == 0); ++stage) {
    Totals partial;
    REDUCTIONS(START)
    Index first = 0;
    do {
      const auto column_of = [&](int item) { return first + (item * lanes + lane) * VEC; };
      GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
        if (ONE_CHUNK && stage > 0) break;
        places[item] = place;
        locate<ROW_START, RANK>(p, column_of(item) < p.width ? column_of(item) : 0, places[item]);
        held[item] = load(p, places[item]);
      }
      GC_UNROLL for (int item = 0; item < ITEMS; ++item) {
        if (column_of(item) >= p.width || row >= p.rows) continue;
        if (stage == STAGES) store(p, places[item], held[item], totals);
        GC_UNROLL for (int i = 0; i < VEC; ++i) {
          const Kept kept = evaluate(p, places[item], held[item], totals, i);
          REDUCTIONS(ADD)
        }
      }
      first += ITEMS * lanes * VEC;
    } while (!ONE_CHUNK && first < p.width);
    REDUCTIONS(FINISH)
  }
  if (lane != 0 || row >= p.rows) return;
  const Kept kept = evaluate(p, places[0], held[0], totals, 0);
  ROW_OUTPUTS(PUT_ROW)
}
