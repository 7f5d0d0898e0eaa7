"""Records the ATen calls that PyTorch's samples make, and recasts each for every sibling overload."""

import contextlib
from dataclasses import dataclass
from functools import partial

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


def overload_named(name):
    base, _, variant = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), variant or "default")


def stem(name):
    """What `add.Tensor`, `add_.Scalar` and `add.out` share."""
    base = name.partition(".")[0]
    shifts = {f"__{i}{side[0]}shift__": f"bitwise_{side}_shift" for side in ("left", "right") for i in ("", "i")}
    # `torch.norm` calls `linalg_vector_norm`, so no sample reaches `aten::norm` itself.
    others = {"norm": "linalg_vector_norm", "_index_put_impl_": "index_put", "max_pool2d": "max_pool2d_with_indices"}
    return (shifts | others).get(base, base.removesuffix("_"))


def twin(tensor):
    """A copy with the same strides and offset."""
    if tensor.layout != torch.strided:
        return tensor.detach().clone()
    copy = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    return copy.set_(tensor.untyped_storage().clone(), tensor.storage_offset(), tensor.shape, tensor.stride())


def is_written(argument):
    return argument.alias_info is not None and argument.alias_info.is_write


@dataclass
class Call:
    name: str
    args: list
    kwargs: dict

    def run(self, boxed_on=None):
        """The results, or the error. What it writes is copied first, so it can run again.

        PyTorch's own layers unbox a call. `boxed_on` names a device whose kernel gets it boxed instead.
        """
        overload = overload_named(self.name)
        written = {argument.name for argument in overload._schema.arguments if is_written(argument)}
        names = [argument.name for argument in overload._schema.arguments]

        def own(name, value):
            return tree_map_only(torch.Tensor, twin, value) if name in written else value

        args = [own(name, value) for name, value in zip(names, self.args, strict=False)]
        kwargs = {name: own(name, value) for name, value in self.kwargs.items()}
        if torch.Tag.nondeterministic_seeded in overload.tags:
            torch.manual_seed(1)
        if boxed_on:
            overload = partial(overload._op_dk, getattr(torch.DispatchKey, boxed_on.upper()))
        try:
            results = overload(*args, **kwargs)
        except Exception as error:
            return error
        if results is None:
            results = [value for name, value in zip(names, args, strict=False) if name in written]
        return (
            tree_leaves(results)
            if isinstance(results, list)
            else list(results)
            if isinstance(results, tuple)
            else [results]
        )

    def in_f64(self):
        def upcast(value):
            is_dtype = isinstance(value, torch.dtype)
            return (
                value
                if not (value if is_dtype else value.dtype).is_floating_point
                else torch.float64
                if is_dtype
                else value.double()
            )

        return Call(self.name, *tree_map_only((torch.Tensor, torch.dtype), upcast, (self.args, self.kwargs)))

    def tensors(self):
        return [leaf for leaf in tree_leaves((self.args, self.kwargs)) if isinstance(leaf, torch.Tensor)]

    def __str__(self):
        def brief(x):
            return f"<{str(x.dtype)[6:]}{list(x.shape)} by {x.stride()}>" if x.dim() else x

        return f"{self.name}{tree_map_only(torch.Tensor, brief, (self.args, self.kwargs))}"


class Recorder(TorchDispatchMode):
    def __init__(self, stems):
        super().__init__()
        self.stems, self.calls = stems, []

    def __torch_dispatch__(self, overload, types, args=(), kwargs=None):
        name = overload.name().removeprefix("aten::")
        if stem(name) in self.stems:
            self.calls.append(Call(name, *tree_map_only(torch.Tensor, twin, (list(args), kwargs or {}))))
        result = overload(*args, **(kwargs or {}))
        # No sample calls copy_ itself.
        if name == "_to_copy" and "copy" in self.stems:
            self.calls.append(Call("copy_", [torch.zeros_like(result), twin(args[0])], {}))
        return result


def recast(call, name):
    """`call` for the overload `name`, with tensors and numbers exchanged as that needs; None if it has no such form."""
    source, schema = overload_named(call.name)._schema, overload_named(name)._schema
    device = next((tensor.device for tensor in call.tensors()), None)

    def fitted(argument, value):
        kind = str(argument.type)
        if "number" in kind and isinstance(value, torch.Tensor):
            return value.flatten()[0].item() if value.numel() else 1
        if kind in ("Tensor", "Optional[Tensor]") and isinstance(value, int | float) and name != call.name:
            number = torch.tensor(value, device=device)
            # A fill from a tensor of another dtype is left to PyTorch.
            return number.to(call.args[0].dtype) if stem(name) == "fill" else number
        return value

    outs = [argument.name for argument in schema.arguments if argument.kwarg_only and is_written(argument)]
    given = dict(zip((argument.name for argument in source.arguments), call.args, strict=False)) | call.kwargs
    given = {argument.name: given[argument.name] for argument in source.arguments if argument.name in given}
    positional = [argument for argument in schema.arguments if not argument.kwarg_only]
    keywords = {argument.name: argument for argument in schema.arguments if argument.kwarg_only}
    values = [value for key, value in given.items() if key not in keywords]
    if len(values) > len(positional):
        return None
    with contextlib.suppress(RuntimeError, OverflowError):
        args = [fitted(argument, value) for argument, value in zip(positional, values, strict=False)]
        kwargs = {key: fitted(keywords[key], value) for key, value in given.items() if key in keywords}
        if "generator" in keywords:
            kwargs.setdefault("generator", None)
        results = call.run() if outs else []
        if isinstance(results, list) and all(isinstance(result, torch.Tensor) for result in results):
            recast = Call(
                name, args, kwargs | {out: torch.empty_like(x) for out, x in zip(outs, results, strict=False)}
            )
            return recast if _binds(schema, recast) else None
    return None


def _binds(schema, call):
    given = {argument.name for argument in schema.arguments[: len(call.args)]} | set(call.kwargs)
    return all(argument.name in given or argument.has_default_value() for argument in schema.arguments)
