// Philox4x32-10, as philox.rs defines it.

GC_INLINE Pack<u32, 4> philox(u64 seed, u64 counter_low, u64 counter_high) {
  u32 key0 = seed, key1 = seed >> 32;
  u32 w0 = counter_low, w1 = counter_low >> 32, w2 = counter_high, w3 = counter_high >> 32;
  GC_UNROLL for (int round = 0; round < 10; ++round) {
    const u64 a = (u64)0xD2511F53u * w0, b = (u64)0xCD9E8D57u * w2;
    w0 = (u32)(b >> 32) ^ w1 ^ key0, w1 = b;
    w2 = (u32)(a >> 32) ^ w3 ^ key1, w3 = a;
    key0 += 0x9E3779B9u, key1 += 0xBB67AE85u;
  }
  return {{w0, w1, w2, w3}};
}
