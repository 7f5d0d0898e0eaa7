// A formula where some input is transposed: its memory runs down where the output's runs across. A thread takes a
// square of VEC x VEC elements, loads each tensor along its own memory, and transposes it in registers, so bandwidth
// bounds it and it needs no barrier. Unless the tensors are ALIGNED, a thread's elements are spread over the tile.

constexpr int DOWN = THREADS / ACROSS;
constexpr Index COLUMN_STEP = ALIGNED ? 1 : ACROSS, ROW_STEP = ALIGNED ? 1 : DOWN;

#define CORNER(name) (p.name + gc_offsets(p.name##_batch, batch).of[0] + column * p.name##_across + row * p.name##_down)
#define AT(name, i, j) CORNER(name)[(i) * COLUMN_STEP * p.name##_across + (j) * ROW_STEP * p.name##_down]
#define INSIDE(i, j) (column + (i) * COLUMN_STEP < p.columns && row + (j) * ROW_STEP < p.rows)

#define FETCH(name)                                                                                                 \
  GC_UNROLL for (int k = 0; k < VEC; ++k) {                                                                         \
    if (ALIGNED && name##_transposed) {                                                                             \
      const auto vector = gc_load<VEC>(&AT(name, k, 0));                                                            \
      GC_UNROLL for (int j = 0; j < VEC; ++j) rows[j].name.at[k] = vector.at[j];                                    \
    } else if (ALIGNED) {                                                                                           \
      rows[k].name = gc_load<VEC>(&AT(name, 0, k));                                                                 \
    } else {                                                                                                        \
      GC_UNROLL for (int i = 0; i < VEC; ++i) rows[k].name.at[i] = INSIDE(i, k) ? AT(name, i, k) : name##_stored{}; \
    }                                                                                                               \
  }

GC_KERNEL(pointwise_transposed) {
  Index batch = GC_BLOCK;
  const Index column =
      gc_divide(batch, p.tiles_across) * (ACROSS * VEC) + (Index)threadIdx.x % ACROSS * (ALIGNED ? VEC : 1);
  const Index row = gc_divide(batch, p.tiles_down) * (DOWN * VEC) + (Index)threadIdx.x / ACROSS * (ALIGNED ? VEC : 1);
  if (!INSIDE(0, 0)) return;
  Vectors rows[VEC];
  TENSORS(FETCH);
  GC_UNROLL for (int j = 0; j < VEC; ++j) {
    const Vector<Out, VEC> results = formula::evaluate(p, rows[j]);
    if (ALIGNED) {
      gc_store(&AT(out, 0, j), results);
    } else {
      GC_UNROLL for (int i = 0; i < VEC; ++i)
        if (INSIDE(i, j)) AT(out, i, j) = results.at[i];
    }
  }
}
