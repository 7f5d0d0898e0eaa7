version: 1
kernels:
  cpu_select_scatter:
    params:
      # Small enough that the slice is written over the copy while it is still in cache.
      # A large output is new memory, though, and threads that fault pages in close together wait for each other.
      CHUNK: 1048576 if N >= 4194304 * device.units else 262144 / itemsize
  cpu_copy:
    params:
      CHUNK: 1048576 if N >= 4194304 * device.units else 32768
