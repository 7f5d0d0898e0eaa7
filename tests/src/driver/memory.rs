//! Checks of allocating, and of each kind of copy.

use gemcut_runtime::{Allocator, Buffer, Device, Direction, ErrorKind, Result, host_memory};

use super::rig::{BYTES, Block, Checked, Rig, Stop, new, old, require};

/// A buffer refuses an address that is less aligned than its device states.
pub(super) fn alignment(rig: &Rig) -> Checked {
    // All are kept, or one lucky address could serve them all.
    let buffers: Result<Vec<_>> = (0..16).map(|power| Buffer::new(rig.device, (1 << power) + 1)).collect();
    Ok(buffers.map(drop)?)
}

/// The allocator frees its cache and tries again only after this kind of error.
pub(super) fn out_of_memory(rig: &Rig) -> Checked {
    const PETABYTE: usize = 1 << 50;
    match rig.device.driver().alloc(rig.device.ordinal(), PETABYTE) {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
        Err(error) => {
            return Err(Stop::Failed(format!("the error should have been of the out-of-memory kind: {error}")));
        }
        Ok(_) => return Err(Stop::Failed("it claims to have allocated a petabyte".into())),
    }
    rig.stream()?.expect(rig.block(&new())?, &new(), "it does not work after running out of memory")
}

pub(super) fn max_allocation(rig: &Rig) -> Checked {
    let info = rig.device.info();
    if info.max_allocation > info.memory / 2 {
        return Err(Stop::Lacks("it states no limit much below its memory"));
    }
    let on_host = (info.simulated || info.shares_host_memory).then(host_memory::available);
    if rig.device.free_memory()?.into_iter().chain(on_host).any(|free| free / 3 * 2 < info.max_allocation) {
        return Err(Stop::NoRoom);
    }
    let allocated = Buffer::new(rig.device, info.max_allocation);
    Ok(allocated.map(drop).map_err(|error| error.context("the stated `max_allocation`"))?)
}

pub(super) fn free_memory(rig: &Rig) -> Checked {
    let info = rig.device.info();
    let free = || rig.device.free_memory()?.ok_or(Stop::Lacks("it does not tell its free memory"));
    require(free()? <= info.memory, "more memory is free than the device has")?;
    // The host's pages count only once they are touched.
    if info.shares_host_memory {
        return Ok(());
    }
    let bytes = (info.memory / 4).min(info.max_allocation).min(64 << 20);
    // Another process may free memory at the same moment.
    for _ in 0..5 {
        let (before, _buffer) = (free()?, Buffer::new(rig.device, bytes)?);
        if (bytes / 2..bytes * 2).contains(&before.saturating_sub(free()?)) {
            return Ok(());
        }
    }
    Err(Stop::Failed(format!("free memory does not fall by the {bytes} bytes of an allocation")))
}

pub(super) fn copy(rig: &Rig) -> Checked {
    let (stream, block, other) = (rig.stream()?, rig.block(&old())?, rig.block(&old())?);
    let source = rig.block(&new())?;
    stream.copy_late(other, source)?;
    stream.copy(block, other)?;
    stream.expect(block, &new(), "copies within the device or to the host are wrong, or out of stream order")?;

    let (mut host, mut expected) = (old(), old());
    (expected[0], expected[BYTES - 1]) = (!expected[0], !expected[BYTES - 1]);
    stream.copy_late(block, source)?;
    // SAFETY: the range is all but the ends of the block and of the vector.
    unsafe { rig.device.copy(Direction::HostToDevice, block.0.add(1), &host[1], BYTES - 2, stream.stream) }?;
    std::hint::black_box(&mut host).fill(0);
    stream.expect(block, &expected, "a copy from the host is wrong, is out of stream order, or reads after it returns")
}

pub(super) fn copy_async(rig: &Rig) -> Checked {
    let (device, stream, pinned) = (rig.device, rig.stream()?, Allocator::pinned(rig.device));
    let (block, source) = (rig.block(&old())?, rig.block(&new())?);
    // SAFETY: the pinned block has that many bytes, and the host uses it only after a wait. A failure leaks it.
    unsafe {
        let host = pinned.alloc(BYTES, stream.stream)?;
        host.write_bytes(0, BYTES);
        stream.copy_late(block, source)?;
        device.copy_async(Direction::DeviceToHost, host, block.0, BYTES, stream.stream)?;
        stream.synchronize()?;
        let is_right = std::slice::from_raw_parts(host, BYTES) == new();
        require(is_right, "an asynchronous copy to the host is wrong, or out of stream order")?;

        host.copy_from(old().as_ptr(), BYTES);
        stream.copy_late(block, source)?;
        device.copy_async(Direction::HostToDevice, block.0, host, BYTES, stream.stream)?;
        stream.expect(block, &old(), "an asynchronous copy from the host is wrong, or out of stream order")?;
        pinned.free(host);
    }
    Ok(pinned.empty_cache()?)
}

pub(super) fn copy_peer(rig: &Rig) -> Checked {
    let name = format!("{}:{}", rig.device.backend(), usize::from(rig.device.ordinal() == 0));
    let peer = Rig::new(Device::named(&name).map_err(|_| Stop::Lacks("it has no second device"))?);
    let (stream, peer_stream) = (rig.stream()?, peer.stream()?);
    let (block, from, before, after) =
        (rig.block(&old())?, peer.block(&old())?, peer.block(&new())?, peer.block(&old())?);
    peer_stream.copy_late(from, before)?;
    // SAFETY: each block and stream is its own rig's.
    unsafe { rig.device.copy_from_device(block.0, stream.stream, peer.device, from.0, peer_stream.stream, BYTES) }?;
    peer_stream.copy(from, after)?;
    stream.expect(block, &new(), "a copy between devices is wrong, or out of order on one of their streams")
}

pub(super) fn memset(rig: &Rig) -> Checked {
    let (stream, block, source) = (rig.stream()?, rig.block(&old())?, rig.block(&new())?);
    stream.copy_late(block, source)?;
    // SAFETY: the range is all but the ends of the block.
    unsafe { rig.device.memset(block.0.add(1), 0xa7, BYTES - 2, stream.stream) }?;
    let mut expected = new();
    expected[1..BYTES - 1].fill(0xa7);
    stream.expect(block, &expected, "a memset is wrong, or out of stream order")
}

/// A block is freed while another stream has yet to read it, and its own stream at once allocates and writes another.
pub(super) fn allocator(rig: &Rig) -> Checked {
    let (allocator, own, other) = (Allocator::of(rig.device), rig.stream()?, rig.stream()?);
    let (result, olds, news) = (rig.block(&old())?, rig.block(&old())?, rig.block(&new())?);
    let reserved = allocator.stats().reserved;
    // SAFETY: the streams are the rig's, and no work on a block is queued after it is freed.
    unsafe {
        let first = Block(allocator.alloc(BYTES, own.stream)?);
        own.copy(first, news)?;
        own.synchronize()?;
        other.copy_late(result, first)?;
        allocator.record_stream(first.0, other.stream)?;
        allocator.free(first.0);
        let second = Block(allocator.alloc(BYTES, own.stream)?);
        own.copy(second, olds)?;
        allocator.free(second.0);
    }
    own.synchronize()?;
    other.expect(result, &new(), "a block was reused before another stream had read it")?;
    allocator.empty_cache()?;
    require(allocator.stats().reserved <= reserved, "emptying the cache did not give its memory back")
}
