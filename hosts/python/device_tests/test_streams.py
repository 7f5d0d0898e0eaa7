"""Streams, events and memory. The simulator runs a stream's work only once something waits for it."""

import gemcut
import pytest
import torch
from conftest import CHOSEN, on

simulated = pytest.mark.skipif(bool(CHOSEN), reason="only the simulator is sure to show a missing wait")


@simulated
@pytest.mark.parametrize("waits", [True, False])
def test_a_stream_sees_anothers_work_only_after_a_wait(device, waits):
    x, side = torch.zeros(64, device=device), torch.Stream(device)
    torch.accelerator.synchronize()
    with side:
        assert torch.accelerator.current_stream() == side != torch.gemcut.default_stream()
        x.add_(1)
    if waits:
        torch.accelerator.current_stream().wait_stream(side)
    assert x.sum().item() == (64 if waits else 0)


@simulated
@pytest.mark.parametrize("records", [True, False])
def test_record_stream_keeps_a_block_from_early_reuse(device, records):
    torch.accelerator.empty_cache()
    x, side = torch.ones(4096, device=device), torch.Stream(device)
    torch.accelerator.synchronize()
    with side:
        total = x.sum()
    if records:
        x.record_stream(side)
    del x
    assert torch.full((4096,), 2.0, device=device)[0].item() == 2
    side.synchronize()
    assert total.item() == (4096 if records else 8192)


@on("kunlunxin:0", "tsingmicro:0", "cpu")
def test_events_order_and_time_work(device):
    start, end = (torch.Event(device, enable_timing=True) for _ in range(2))
    assert start.query()
    start.record()
    with torch.Stream(device) as side:
        side.wait_event(start)
        x = torch.ones(64, device=device) * 3
        end.record()
    end.synchronize()
    assert end.query() and side.query() and start.elapsed_time(end) >= 0 and start.elapsed_time(end) >= 0
    assert x.sum().item() == 192


@on("kunlunxin:0", "tsingmicro:0", "sim:1", "cpu")
def test_pinned_memory_outlives_a_copy_that_does_not_block(device):
    copies = [torch.full((1000,), float(value)).pin_memory().to(device, non_blocking=True) for value in range(4)]
    pageable = torch.ones(1000)
    copies.append(pageable.to(device, non_blocking=True))
    pageable.zero_()
    back = torch.stack(copies).to("cpu", non_blocking=True)
    torch.accelerator.synchronize()
    # Where there is CUDA, PyTorch has it pin this one.
    assert back.is_pinned() != torch.cuda.is_available()
    assert not pageable.is_pinned() and back.mean(1).tolist() == [0, 1, 2, 3, 1]


def test_a_data_loader_forks_and_pins(device):
    loader = torch.utils.data.DataLoader(torch.arange(8.0), batch_size=4, num_workers=1, pin_memory=True)
    assert [(batch.is_pinned(), batch.to(device, non_blocking=True).sum().item()) for batch in loader] == [
        (True, 6),
        (True, 22),
    ]


def test_backward_follows_the_streams_and_devices_of_forward(device):
    x, side = torch.ones(8, device=device, requires_grad=True), torch.Stream(device)
    side.wait_stream(torch.accelerator.current_stream())
    with side:
        y = x * 3
    torch.accelerator.current_stream().wait_stream(side)
    (y.to(gemcut.device("sim:1")) * 2).to(gemcut.device("cpu")).sum().backward()
    assert x.grad.tolist() == [6] * 8


@pytest.mark.skipif(str(CHOSEN).startswith(("cpu", "opencl")), reason="one allocation cannot use up its memory")
def test_memory_is_cached_counted_and_recovered(device):
    memory = torch.accelerator
    memory.empty_cache()
    memory.reset_peak_memory_stats()
    memory.reset_accumulated_memory_stats()
    before, (free, total) = memory.memory_allocated(), memory.get_memory_info()
    x = torch.empty(free // 10 * 6, dtype=torch.uint8, device=device)
    assert memory.memory_allocated() - before >= x.nbytes and memory.get_memory_info()[0] < free // 2 <= total
    with pytest.raises(torch.OutOfMemoryError, match="out of memory"):
        torch.empty_like(x)
    del x
    assert (
        memory.memory_allocated() == before < free // 2 < min(memory.memory_reserved(), memory.max_memory_allocated())
    )
    # It fits only once the cached block has gone back to the driver.
    torch.empty(free // 10 * 7, dtype=torch.uint8, device=device)
    stats = memory.memory_stats()
    assert stats["num_ooms"] == 1 and stats["num_alloc_retries"] >= 1
    memory.empty_cache()
    assert memory.memory_reserved() < free // 2 and torch.ones(3, device=device).sum().item() == 3
    with pytest.raises(torch.OutOfMemoryError):
        torch.ones(1 << 50, device=device)


@on("kunlunxin:0", "tsingmicro:0", "sim:1", "cpu")
def test_a_bad_index_is_an_error_by_the_next_synchronisation(device):
    table = torch.ones(4, 2, device=device)
    with pytest.raises((RuntimeError, IndexError), match="out of range"):
        torch.nn.functional.embedding(torch.tensor([1, 4], device=device), table)
        torch.accelerator.synchronize()
    assert table.sum().item() == 8


def test_the_accelerator_is_ours(device):
    assert torch.accelerator.current_accelerator().type == "gemcut" and torch.accelerator.is_available()
    assert torch.accelerator.device_count() == len(gemcut.devices())
    assert [torch.gemcut.get_device_name(index) for index in range(torch.gemcut.device_count())] == gemcut.devices()
    other = gemcut.device("sim:1")
    with torch.accelerator.device_index(other.index):
        assert torch.ones(1, device="gemcut").device == other and (torch.ones(1, device=device) + 1).device == device
    assert torch.ones(1, device="gemcut").device == device
