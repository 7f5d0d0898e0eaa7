// cat. Each block belongs to one tensor, and each thread loads a few of its words and then stores them, so copy
// bandwidth bounds it. A word is the largest, up to 16 bytes, that the tensor's layout allows. That is chosen at run
// time, so one compiled kernel serves every dtype and size.

struct Part {
  const u8* data;
  i32 kind;
  Index first_block, count, offset;
  Walk<Index, RANK, 2> walk;
};
// A kind below this is the base-2 logarithm of a word's bytes. From it on, the kinds are dtypes to convert from.
constexpr int FIRST_DTYPE = 8;

template <class Word, int COUNT, class Load> GC_INLINE void move(const Params& p, const Part& part, Load load) {
  const Index first = (GC_BLOCK - part.first_block) * (THREADS * COUNT) + (Index)threadIdx.x;
  Word words[COUNT];
  Index out_offsets[COUNT];
  // A load past the end repeats the last, so that none waits on a branch.
  auto load_all = [&](auto walk) {
    GC_UNROLL for (int item = 0; item < COUNT; ++item) {
      const Offsets<Index, 2> offsets = gc_offsets(walk, gc_min(first + item * THREADS, part.count - 1));
      out_offsets[item] = part.offset + offsets.of[0];
      words[item] = load(offsets.of[1]);
    }
  };
  // Most parts have two dimensions or fewer, and the rest of their walk is padding.
  const auto& [sizes, steps] = part.walk;
  if (sizes[2].value == 1)
    load_all(Walk<Index, 2, 2>{{sizes[0], sizes[1]}, {{steps[0][0], steps[0][1]}, {steps[1][0], steps[1][1]}}});
  else load_all(part.walk);
  GC_UNROLL for (int item = 0; item < COUNT; ++item)
    if (first + item * THREADS < part.count) ((Word*)p.out)[out_offsets[item]] = words[item];
}

template <class Word> GC_INLINE void copy(const Params& p, const Part& part) {
  constexpr int WORDS_PER_ITEM = sizeof(Word) > 4 ? 16 / sizeof(Word) : 4;
  move<Word, ITEMS * WORDS_PER_ITEM>(p, part, [&](Index offset) { return ((const Word*)part.data)[offset]; });
}

// In the order of `DType`. Nothing is promoted from f64.
GC_INLINE T converted(const u8* data, Index offset, int dtype) {
  switch (dtype) {
    case 1:
      return gc_cast<T>(((const f32*)data)[offset]);
    case 2:
      return gc_cast<T>(((const f16*)data)[offset]);
    case 3:
      return gc_cast<T>(((const bf16*)data)[offset]);
    case 4:
      return gc_cast<T>(((const gc_stored<i64>*)data)[offset]);
    case 5:
      return gc_cast<T>(((const i32*)data)[offset]);
    case 6:
      return gc_cast<T>(((const i16*)data)[offset]);
    case 7:
      return gc_cast<T>(((const i8*)data)[offset]);
    case 8:
      return gc_cast<T>(data[offset]);
    default:
      return gc_cast<T>(data[offset] != 0);
  }
}

GC_KERNEL(cat) {
  const Part* parts = (const Part*)&p.data0;
  int number = 0;
  GC_UNROLL for (int half = PARTS / 2; half > 0; half /= 2)
    if (GC_BLOCK >= parts[number + half].first_block) number += half;
  const Part& part = parts[number];
  if (part.kind == 4) copy<Vector<u32, 4>>(p, part);
  else if (part.kind == 3) copy<gc_stored<u64>>(p, part);
  else if (part.kind == 2) copy<u32>(p, part);
  else if (part.kind == 1) copy<u16>(p, part);
  else if (part.kind == 0) copy<u8>(p, part);
  else if (CONVERTS)
    move<T, ITEMS * 2>(p, part, [&](Index offset) { return converted(part.data, offset, part.kind - FIRST_DTYPE); });
}
