version: 1
kernels:
  # N values, each of which is looked for among LENGTH entries.
  search:
    params:
      BLOCK: min(256, prev_pow2(device.max_threads))
      # Whether isin sorts its list. Reading all of a short one costs less than the launches that sort it.
      SORTS: LENGTH > 64
