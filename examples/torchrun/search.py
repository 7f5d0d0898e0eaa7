"""Searches points that are spread over the ranks: torchrun --nproc-per-node 2 examples/torchrun/search.py"""

import os

import gemcut.distributed
import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh

has_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
mesh = init_device_mesh("cuda" if has_gpus else "cpu", (int(os.environ["WORLD_SIZE"]),))
rank, device = dist.get_rank(), mesh.device_type

# Each rank has 1,000 points on a line, and all have the same queries.
points = torch.arange(1000.0 * rank, 1000.0 * (rank + 1), device=device).unsqueeze(1)
queries = torch.tensor([[2.25], [999.75]], device=device)
distances, indices = gemcut.distributed.knn(queries, points, k=2)

# All of the distances, with each rank holding those to its own points.
everything = torch.ops.gemcut.cdist(
    DTensor.from_local(queries, mesh, [Replicate()]), DTensor.from_local(points, mesh, [Shard(0)])
)
if rank == 0:
    print(f"nearest: {indices.tolist()} at {distances.tolist()}")
    print(f"{tuple(everything.shape)} distances, of which this rank holds {tuple(everything.to_local().shape)}")
dist.destroy_process_group()
