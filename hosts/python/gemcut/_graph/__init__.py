"""`torch.compile(model, backend="gemcut")`.

`attention` and `partition` prepare a graph of ATen ops, and `trace` reads it once. For each set of sizes, `calls` hands
it to Rust, which fuses it and plans its memory, and `program` runs the result. `backend` ties those to Dynamo and
AOTAutograd.
"""
