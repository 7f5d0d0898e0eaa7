// How a pass shares out a dense tensor. A block takes a tile of one sample's channels, and every `splits`-th turn of
// their positions. With CHANNELS_LAST a vector is neighbouring channels, and else neighbouring positions.

constexpr int OWN_CHANNELS = CHANNELS_LAST ? VEC : 1;

struct Share {
  // `line` counts the channels of all samples.
  Index channel, line, split, start, turns;
  int across, lanes, lane;
  bool is_present;

  __device__ __forceinline__ Share(const Params& p, Index block) {
    across = 1 << p.across_log2;
    lanes = THREADS >> p.across_log2;
    lane = CHANNELS_LAST ? threadIdx.x >> p.across_log2 : threadIdx.x & (lanes - 1);
    const int own = CHANNELS_LAST ? threadIdx.x & (across - 1) : threadIdx.x / lanes;
    // Neighbouring blocks take neighbouring memory.
    const Index inner = gc_divide(block, CHANNELS_LAST ? p.tiles : p.splits);
    const Index outer = gc_divide(block, CHANNELS_LAST ? p.splits : p.tiles);
    split = CHANNELS_LAST ? outer : inner;
    channel = ((CHANNELS_LAST ? inner : outer) * across + own) * OWN_CHANNELS;
    is_present = channel < p.channels.value;
    line = block * p.channels.value + channel;
    start = CHANNELS_LAST ? block * p.channels.value * p.positions + channel : line * p.plane.value * VEC;
    turns = is_present ? (p.positions + lanes * ITEMS - 1) / (lanes * ITEMS) : 0;
  }

  __device__ __forceinline__ Index position(Index turn, int item) const { return (turn * ITEMS + item) * lanes + lane; }

  // A position past the end repeats the last, so that no load waits on a branch.
  __device__ __forceinline__ Index offset(const Params& p, Index position) const {
    Index image = gc_min(position, p.positions - 1);
    if (CHANNELS_LAST) return start + image * p.channels.value;
    const Index within = gc_divide(image, p.plane);
    return start + (image * p.channels.value * p.plane.value + within) * VEC;
  }

  template <bool IS_READ = true>
  __device__ __forceinline__ void load(const Params& p, const T* data, Index turn,
                                       gc_held<T, VEC> (&held)[ITEMS]) const {
    GC_UNROLL for (int item = 0; item < ITEMS; ++item)
      held[item] = IS_READ ? gc_hold<VEC>(data + offset(p, position(turn, item))) : gc_held<T, VEC>{};
  }
};
