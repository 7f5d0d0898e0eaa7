# Written by `gemcut tune`.
version: 1
device: "Simulated GPU, warp 32"
tuned:
- {kernel: select_scatter, kernel_version: 1, when: "next_pow2(N) == 1024 and dtype == f32", params: {"BLOCK": 32, "ITEMS": 4}}
- {kernel: randn, kernel_version: 1, when: "next_pow2(N) == 1024 and dtype == f32", params: {"BLOCK": 16, "ITEMS": 8}}
