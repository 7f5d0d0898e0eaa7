"""`gemcut.device`, which takes PyTorch's one slot for an outside device the first time that it is called."""

import concurrent.futures
import ctypes
import importlib
from typing import TYPE_CHECKING

from gemcut import _compile, _fork, _native, _shim

if TYPE_CHECKING:
    import torch

TYPE, KEY = "gemcut", "PrivateUse1"
# Autograd counts the devices once. This many more may come from plugins that are loaded after the slot is taken.
_SPARE_INDICES = 8

_lock = _fork.safe_lock()
_capacity = 0
# The Gemcut device at each index.
names: list[str] = []


def device(name: str) -> "torch.device":
    """The Gemcut device called `name`, such as "cpu", "nvidia:0" or a plugin's, as a PyTorch device of type "gemcut".

    Call it before the process's first backward pass. A process that calls it cannot also train on CUDA tensors.
    """
    global _capacity
    if not isinstance(name, str):
        raise TypeError(f'`name` must be a device\'s name, such as "nvidia:0", got {name!r}')
    _shim.require_torch()
    import torch

    with _lock:
        index, numbered = _native.number_devices(name)
        names[:] = numbered
        if not _capacity:
            _take_slot(index, len(names) + _SPARE_INDICES)
            _capacity = len(names) + _SPARE_INDICES
    if index >= _capacity:
        raise RuntimeError(f"PyTorch has no room for {name}: load its plugin before the first call of gemcut.device()")
    return torch.device(TYPE, index)


def _take_slot(first: int, capacity: int) -> None:
    import torch
    from torch.utils import backend_registration

    owner = torch._C._get_privateuse1_backend_name()
    taken = "PyTorch has one slot for an outside device, and {} has it. Use gemcut.enable(), or another process"
    if owner != "privateuseone":
        raise RuntimeError(taken.format(f"the library behind {owner!r}"))
    if torch.cuda.is_initialized():
        raise RuntimeError(
            "CUDA tensors are in use, and once gemcut.device() takes PyTorch's slot for an outside device their "
            'backward pass fails. Use gemcut.enable() on them, or gemcut.device("nvidia:0") in their place'
        )
    shim, library = _load()
    if library.gemcut_slot_is_taken():
        raise RuntimeError(taken.format("another library"))
    if library.gemcut_autograd_has_started():
        raise RuntimeError(
            "gemcut.device() came too late: PyTorch counts its devices at a process's first backward pass, even one "
            "on the CPU. Call it before that"
        )

    backend_registration.rename_privateuse1_backend(TYPE)
    # A kernel keeps the one that it replaces, so the fallback goes first.
    importlib.import_module("gemcut._device.fallback").register()
    new_tensor = ctypes.c_void_p()
    if problem := library.gemcut_take_slot(_native.device_functions(), first, capacity, ctypes.byref(new_tensor)):
        raise RuntimeError(f"Gemcut could not register its device: {problem.decode()}")
    shim.gemcut_own_device(new_tensor)
    module = importlib.import_module("gemcut._device.module")
    torch._register_device_module(TYPE, module)
    backend_registration.generate_methods_for_privateuse1_backend(for_storage=True)
    _print_from_host()
    # It would give the device nested tensors, and whole layers as single ops that only the CPU and CUDA have.
    torch.backends.mha.set_fastpath_enabled(False)
    # torch.manual_seed may have come first.
    module.manual_seed_all(torch.initial_seed())
    importlib.import_module("gemcut._torch_ops")
    importlib.import_module("gemcut._device.attention").register()
    for namespace in ("aten", "_gemcut_kernels"):
        _shim.install(namespace, KEY, on_own_device=True)
    importlib.import_module("gemcut._device.recurrent").register()
    importlib.import_module("gemcut._device.fakes").register()
    if torch.distributed.is_available():
        importlib.import_module("gemcut._device.collectives").register()


def _print_from_host() -> None:
    """PyTorch chooses a tensor's format with a dozen ops in f64, which a device would have to compile, or may lack."""
    from torch import Tensor, _tensor_str

    class Formatter(_tensor_str._Formatter):
        def __init__(self, shown: Tensor) -> None:
            super().__init__(shown.cpu() if shown.device.type == TYPE else shown)  # type: ignore[no-untyped-call]

    _tensor_str._Formatter = Formatter  # type: ignore[misc]


def _load() -> tuple[ctypes.CDLL, ctypes.CDLL]:
    """The shim and the device's own library, which compile side by side."""
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        loading = pool.submit(_compile.load, _compile.Library("device", _compile.SOURCES / "device/device.cpp"))
        shim, library = _shim.load(), loading.result()
    library.gemcut_slot_is_taken.restype = library.gemcut_autograd_has_started.restype = ctypes.c_bool
    library.gemcut_take_slot.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_void_p]
    library.gemcut_take_slot.restype = ctypes.c_char_p
    return shim, library
