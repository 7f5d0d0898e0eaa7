"""`_foreach_*` and the fused optimisers, against PyTorch's own."""

import gemcut
import pytest
import torch
from replay import overload_named, stem

FOREACH = [name for name, _, _ in gemcut._native.overloads() if name.startswith("_foreach_")]
# Empty, shorter than a vector, transposed, and longer than a block.
SHAPES = [(3, 5), (0,), (), (7, 9), (2100,)]


def tensors(device, dtype, seed):
    generator = torch.Generator().manual_seed(seed)
    made = [(torch.rand(shape, generator=generator) * 0.8 + 0.1).to(device, dtype) for shape in SHAPES]
    return [x.T if x.shape == (7, 9) else x for x in made]


def results(name, device, dtype):
    overload, arguments = overload_named(name), {}
    for seed, argument in enumerate(overload._schema.arguments):
        kind = str(argument.type)
        if kind == "List[Tensor]":
            arguments[argument.name] = [x for x in tensors(device, dtype, seed) if x.numel() or name != "_foreach_max"]
        elif kind == "Tensor":
            arguments[argument.name] = torch.tensor(0.75, device=device, dtype=dtype)
        elif "number" in kind:
            arguments[argument.name] = (
                [0.5, 2, 0.25, 1.5, 3] if kind.startswith("List") else 2 if "norm" in name else 0.5
            )
    keywords = {own.name: arguments.pop(own.name) for own in overload._schema.arguments if own.kwarg_only}
    return overload(*arguments.values(), **keywords) or arguments["self"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_each_overload_gives_pytorchs_answers(target, dtype):
    # Each op and dtype costs the simulator a compile.
    some = {"_foreach_addcdiv", "_foreach_norm", "_foreach_mul"} if dtype == torch.float32 else {"_foreach_lerp"}
    for name in (name for name in FOREACH if not target.route or stem(name) in some):
        theirs = results(name, target.device, dtype)
        with target.use(include=name):
            ours = results(name, target.device, dtype)
        torch.testing.assert_close(ours, theirs, equal_nan=True, msg=lambda problem, name=name: f"{name}: {problem}")
        assert [x.stride() for x in ours if x.numel()] == [x.stride() for x in theirs if x.numel()], name
        assert gemcut.stats()[name]["served"], (name, gemcut.stats(why=True)[name])


def test_a_tensor_that_is_listed_twice_is_left_to_pytorch(target):
    x = torch.ones(3000, device=target.device)
    with target.use(include="_foreach_mul"):
        torch._foreach_mul_([x, x, x[1:]], 2)
    assert gemcut.stats()["_foreach_mul_.Scalar"] == {"served": 0, "declined": 1}
    # PyTorch's CUDA kernel races with itself.
    assert x.is_cuda or (x[:2].tolist() == [4, 8] and x.sum() == 8 * 3000 - 4)


OPTIMISERS = {
    "_foreach_addcdiv_.ScalarList": (torch.optim.AdamW, {"foreach": True}),
    "_fused_adamw_": (torch.optim.AdamW, {"fused": True, "maximize": True}),
    "_fused_adam_": (torch.optim.Adam, {"fused": True, "amsgrad": True, "weight_decay": 0.1}),
    "_fused_sgd_": (torch.optim.SGD, {"fused": True, "momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
}


@pytest.mark.parametrize("name", OPTIMISERS)
def test_an_optimiser_takes_pytorchs_steps(target, name):
    def trained():
        kind, options = OPTIMISERS[name]
        parameters = tensors(target.device, torch.float32, 0)
        optimiser = kind(parameters, lr=0.05, **options)
        for step in range(1, 4):
            for parameter, grad in zip(parameters, tensors(target.device, torch.float32, step), strict=True):
                parameter.grad = grad
            optimiser.step()
        return parameters, optimiser.state_dict()["state"]

    theirs = trained()
    with target.use(include=[name, *FOREACH] if not target.route else name):
        torch.testing.assert_close(trained(), theirs)
    assert gemcut.stats()[name]["served"] == 3


def test_a_fused_step_unscales_its_gradients_and_skips_an_overflow(target):
    def stepped(found):
        parameter = torch.ones(5, device=target.device)
        parameter.grad = torch.full_like(parameter, 64)
        optimiser = torch.optim.Adam([parameter], lr=0.25, fused=True)
        optimiser.grad_scale, optimiser.found_inf = (torch.tensor(x, device=target.device) for x in (32.0, found))
        optimiser.step()
        return parameter[0].item(), parameter.grad[0].item()

    with target.use(include="_fused_adam_"):
        assert [stepped(0.0), stepped(1.0)] == [(pytest.approx(0.75), 2), (1, 64)]
    assert gemcut.stats()["_fused_adam_"]["served"] == 2
