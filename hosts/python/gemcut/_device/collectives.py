"""`torch.distributed` on Gemcut's devices: each collective runs on copies in host memory, through the CPU's backend."""

import functools
import threading
import warnings
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import _create_work_from_future  # type: ignore[attr-defined]
from torch._ops import OpOverload

from gemcut._device import KEY, TYPE
from gemcut._device.call import map_tensors, tensors_in

# How many of each one's first arguments it writes, which PyTorch's schemas do not say.
_WRITTEN = dict.fromkeys(("send", "barrier"), 0) | dict.fromkeys(
    (
        *("allgather_", "_allgather_base_", "allgather_coalesced_", "allgather_into_tensor_coalesced_"),
        *("allreduce_", "allreduce_coalesced_", "alltoall_", "alltoall_base_", "broadcast_", "gather_", "scatter_"),
        *("reduce_", "reduce_scatter_", "_reduce_scatter_base_", "reduce_scatter_tensor_coalesced_"),
        *("recv_", "recv_any_source_"),
    ),
    1,
)

_library = torch.library.Library("c10d", "IMPL")


def register() -> None:
    dist.Backend.default_device_backend_map[TYPE] = dist.Backend.GLOO
    with warnings.catch_warnings():
        # PyTorch's own kernels, which these replace, look for a backend of the device's.
        warnings.simplefilter("ignore")
        for name, count in _WRITTEN.items():
            op = getattr(torch.ops.c10d, name).default
            _library.impl(op, functools.partial(_through_host, op, count), KEY, allow_override=True)


def _ensure_cpu_backend(group: dist.ProcessGroup) -> None:
    """With no backend named, PyTorch gives a group one for the accelerator alone."""
    cpu = torch.device("cpu")
    if cpu not in group._device_types:
        group._register_backend(cpu, dist.ProcessGroup.BackendType.GLOO, group._get_backend(torch.device(TYPE)))


def _through_host(op: OpOverload, written: int, *args: Any) -> Any:
    _ensure_cpu_backend(dist.ProcessGroup.unbox(next(arg for arg in args if isinstance(arg, torch.ScriptObject))))
    copies = map_tensors(lambda x: x.cpu(), args)
    result = op(*copies)
    if not written:
        return result
    work = dist.Work.unbox(result[-1] if isinstance(result, tuple) else result)
    targets, future = list(tensors_in(args[0])), torch.futures.Future[Any]()
    streams = [torch.accelerator.current_stream(target.device) for target in targets]

    def finish() -> None:
        work.wait()
        for target, copy, stream in zip(targets, tensors_in(copies[0]), streams, strict=True):
            with stream, torch.no_grad():
                target.data.copy_(copy)

    def finish_in_background() -> None:
        try:
            finish()
            future.set_result(targets)
        except Exception as error:
            future.set_exception(error)

    if op is torch.ops.c10d.recv_.default:
        # The peer may send only after this rank has gone on to send.
        threading.Thread(target=finish_in_background, daemon=True).start()
    else:
        finish()
        future.set_result(targets)
    # The CPU's own knows which rank a message came from.
    done = result if op is torch.ops.c10d.recv_any_source_.default else _create_work_from_future(future).boxed()
    return (args[0], done) if isinstance(result, tuple) else done
