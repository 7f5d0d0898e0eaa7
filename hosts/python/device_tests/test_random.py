"""Generators, and what sampling needs."""

import gemcut
import pytest
import torch
from conftest import assert_same, on

DRAWS = {
    "rand": lambda at, **given: torch.rand(5, 7, device=at, **given),
    "randn": lambda at, **given: torch.randn(33, device=at, **given),
    "randint": lambda at, **given: torch.randint(-5, 1000, (33,), device=at, **given),
    "bernoulli_": lambda at, **given: torch.empty(65, device=at).bernoulli_(0.3, **given),
    "exponential_": lambda at, **given: torch.empty(33, device=at).exponential_(2, **given),
    "normal": lambda at, **given: torch.normal(torch.arange(9.0, device=at), 2.0, **given),
    "multinomial": lambda at, **given: torch.ones(9, 50, device=at).multinomial(3, **given),
    "with_replacement": lambda at, **given: torch.ones(50, device=at).multinomial(30, True, **given),
}


@on("kunlunxin:0", "tsingmicro:0")
@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_a_seed_gives_the_same_values_on_every_device(device, draw):
    torch.manual_seed(5)
    first, state = draw(device), torch.gemcut.get_rng_state()
    assert_same(first, draw(gemcut.device("cpu")) if device != gemcut.device("cpu") else first)
    assert_same(draw(device, generator=torch.Generator(device).manual_seed(5)), first, rtol=0, atol=0)
    assert torch.equal(torch.gemcut.get_rng_state(), state)
    second = draw(device)
    torch.gemcut.set_rng_state(state)
    assert torch.equal(draw(device), second) and not torch.equal(first, second)


def test_a_generator_checks_its_state_and_device(device):
    with pytest.raises(RuntimeError, match="state has 16 bytes, got 3"):
        torch.Generator(device).set_state(torch.zeros(3, dtype=torch.uint8))
    with pytest.raises(RuntimeError, match="Expected a 'gemcut' device type for generator but found 'cpu'"):
        torch.randn(3, device=device, generator=torch.Generator())


def test_a_random_op_on_the_cpu_follows_the_devices_generator(device, may_fall_back):
    rates, cpu_state = torch.full((50,), 20.0, device=device), torch.get_rng_state()
    first, second = torch.poisson(rates), torch.poisson(rates)
    assert torch.equal(torch.get_rng_state(), cpu_state) and not torch.equal(first, second)
    assert torch.equal(torch.poisson(rates, torch.Generator(device).manual_seed(0)), first)


@on("kunlunxin:0", "tsingmicro:0", "cpu")
def test_masks_select_and_assign(device):
    def results(x):
        mask, filled, added = x > 0, x.clone(), x.clone()
        filled[mask] = 9
        added[:, mask[0]] += 1
        added[x > 100] = x[x > 100]
        picks = [x[mask], x[mask[:, 0]], x[x > 100], x.masked_select(mask[0]), x.masked_scatter(mask, x * 2)]
        counts = mask.sum(1)
        return [filled, added, mask.nonzero(), torch.isin(counts, counts[:1]), x.repeat_interleave(counts, 0), *picks]

    x = torch.randn(5, 6)
    assert_same(results(x.to(device)), results(x))
    with pytest.raises(IndexError, match="shape of the mask"):
        x.to(device)[torch.ones(4, dtype=torch.bool, device=device)]


@on("kunlunxin:0", "tsingmicro:0")
def test_i64_never_wraps(device):
    x = torch.tensor([2**40 + 1, -(2**33), 2**30])
    there = x.to(device)
    assert_same(
        [there * 4, there.sum(), there.sort().values, there.argmax()], [x * 4, x.sum(), x.sort()[0], x.argmax()]
    )
