// Tile primitives with the fault that broken_drivers.rs names by a macro. The unit never multiplies.

#ifdef no_zero_fill
template <class T> void copy_only(T* to, const T* from, int count) {
  for (int i = 0; i < count; ++i) to[i] = from[i];
}
inline void gc_commit_copies() {}
template <int PENDING> void gc_await_copies() {}
#define gc_copy_async copy_only
#else
struct BrokenUnit {
  static constexpr int ROWS = 1, RUN = 8, ROW_LANES = 16;
  static constexpr int slot(int) { return 0; }
  static int row(int lane, int) { return lane % 16; }
#ifdef repeated_columns
  static int column(int lane, int value) { return value; }
#else
  static int column(int lane, int value) { return lane / 16 * 8 + value; }
#endif
  struct Operand {};
  template <class Factor> static Operand load(const Factor&, int, int) { return {}; }
  template <bool IS_BF16> static Operand pack(const float (&)[8]) { return {}; }
  template <bool IS_BF16> static void multiply(float (&)[8], Operand, Operand) {}
};
#define GC_MATRIX_UNIT BrokenUnit
#endif
