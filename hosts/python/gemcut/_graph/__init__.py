"""`torch.compile(model, backend="gemcut")`.

`trace` reads a graph of ATen ops once. For each set of sizes, `lower` hands it to Rust, which fuses it and plans its
memory, and `program` runs the result. `backend` ties those to Dynamo and AOTAutograd.
"""
