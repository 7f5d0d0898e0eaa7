// What your compiler needs before Gemcut's prelude.

// FILL IN: the 32-bit word that the lane `lanes` away by xor holds. A warp of 1 needs none, and the simulator has its
// own.
#ifndef gc_shuffle_xor_word
#define gc_shuffle_xor_word(word, lanes) __shfl_xor(word, lanes)
#endif

// FILL IN, for speed: any of the prelude's optional primitives, such as
// #define gc_fast_exp2f my_exp2_instruction
