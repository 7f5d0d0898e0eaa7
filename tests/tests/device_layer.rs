//! The allocator, copies, bad indices and staging, on simulated devices whose memory the host cannot touch.
// SAFETY: throughout, each range lies in a live block or array, and each stream goes with the device that made it.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::collections::BTreeMap;

use gemcut::extend::{Backend, Driver, register_backend};
use gemcut::host::{Allocator, Buffer, DeviceEvent, Direction, Stream, Value, View, op, run_staged};
use gemcut::{DType, Device, DeviceInfo, ErrorKind, Result, Tensor};
use gemcut_simulator::Simulator;

const MIB: usize = 1 << 20;
const DEFAULT: Stream = Stream::DEFAULT;

/// Two devices of a new backend, since an allocator lasts as long as the process.
fn devices(name: &str, change: impl Fn(&mut DeviceInfo)) -> [Device; 2] {
    let mut info = DeviceInfo::new(name, "none");
    (info.warp_size, info.memory) = (32, 1 << 30);
    change(&mut info);
    register_backend(Backend::new(name, Simulator::with_own_memory(vec![info; 2]))).unwrap();
    [0, 1].map(|ordinal| Device::named(&format!("{name}:{ordinal}")).unwrap())
}

fn first_byte(device: Device, data: *const u8, stream: Stream) -> Result<u8> {
    let mut byte = 0;
    unsafe { device.copy(Direction::DeviceToHost, &raw mut byte, data, 1, stream) }.map(|()| byte)
}

#[test]
fn blocks_never_overlap_and_join_again() -> Result<()> {
    let [device, _] = devices("churn", |info| info.alignment = 1024);
    let (allocator, mut live, mut state) = (Allocator::of(device), BTreeMap::<usize, (*mut u8, usize)>::new(), 1_u64);
    let mut random = |below: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % below
    };
    for _ in 0..20_000 {
        if random(200) < live.len() {
            let address = *live.keys().nth(random(live.len())).unwrap();
            unsafe { allocator.free(live.remove(&address).unwrap().0) };
            continue;
        }
        let scale = random(25);
        let bytes = 1 + random(1 << scale);
        let data = unsafe { allocator.alloc(bytes, DEFAULT) }?;
        let below = live.range(..data.addr() + bytes).next_back();
        assert!(below.is_none_or(|(start, block)| start + block.1 <= data.addr()) && data.addr() % 1024 == 0);
        assert!(allocator.owns(data.wrapping_add(bytes - 1)));
        live.insert(data.addr(), (data, bytes));
    }
    let stats = allocator.stats();
    assert_eq!(stats.allocated, live.values().map(|block| block.1.next_multiple_of(1024)).sum::<usize>());
    assert!(stats.device_allocations < 50 && stats.peak_reserved < stats.peak_allocated * 3 / 2, "{stats:?}");

    live.values().for_each(|block| unsafe { allocator.free(block.0) });
    allocator.empty_cache()?;
    allocator.reset_peaks();
    assert_eq!((allocator.stats().peak_reserved, device.free_memory()?), (0, Some(1 << 30)));
    Ok(())
}

#[test]
fn the_cache_is_freed_before_memory_runs_out() -> Result<()> {
    let [device, _] = devices("scarce", |info| (info.memory, info.max_allocation) = (33 * MIB, 30 * MIB));
    let allocator = Allocator::of(device);
    unsafe {
        allocator.free(allocator.alloc(16 * MIB, device.create_stream()?)?);
        let large = allocator.alloc(30 * MIB, DEFAULT)?;
        assert_eq!((allocator.stats().retries, allocator.stats().reserved), (1, 30 * MIB));
        let message = "tried to allocate 4.00 MiB, with 30.00 MiB allocated and 30.00 MiB reserved; 3.00 MiB of 33.00";
        for (bytes, message) in [(4 * MIB, message), (31 * MIB, "largest allocation is 30.00"), (usize::MAX, "GiB")] {
            let error = allocator.alloc(bytes, DEFAULT).unwrap_err();
            assert!(error.kind() == ErrorKind::OutOfMemory && error.to_string().contains(message), "{error}");
        }
        // The last bytes are too few for a segment of the usual size.
        allocator.alloc(3 * MIB, DEFAULT)?;
        allocator.free(large);
    }
    assert_eq!(allocator.stats().failures, 3);
    Buffer::new(device, 30 * MIB).map(drop)
}

#[test]
fn a_block_waits_for_the_streams_that_use_it() -> Result<()> {
    let [device, _] = devices("ordered", |_| {});
    for (allocator, direction) in
        [(Allocator::of(device), Direction::WithinDevice), (Allocator::pinned(device), Direction::HostToDevice)]
    {
        let (side, copy) = (device.create_stream()?, Buffer::new(device, 1)?);
        let fill = |data: *mut u8, value| match direction {
            Direction::WithinDevice => unsafe { device.memset(data, value, 1000, DEFAULT) }.and(device.synchronize()),
            _ => {
                unsafe { data.write_bytes(value, 1000) };
                Ok(())
            }
        };
        unsafe {
            let first = allocator.alloc(1000, DEFAULT)?;
            fill(first, 1)?;
            device.copy_async(direction, copy.data(), first.wrapping_add(999), 1, side)?;
            allocator.record_stream(first.wrapping_add(999), side)?;
            allocator.free(first);
            let second = allocator.alloc(1000, DEFAULT)?;
            fill(second, 2)?;
            assert_eq!(first_byte(device, copy.data(), side)?, 1);
            assert_eq!(allocator.alloc(1000, DEFAULT)?, first);

            // The stream goes while a block still names it.
            allocator.record_stream(second, side)?;
            allocator.free(allocator.alloc(1000, side)?);
            device.destroy_stream(side)?;
            allocator.free(second);
            assert_eq!((allocator.alloc(1000, DEFAULT)?, allocator.stats().reserved), (second, 2 * MIB));
        }
    }
    Ok(())
}

/// A driver with none of the optional methods.
struct Plain;

unsafe impl Driver for Plain {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        Ok(vec![DeviceInfo::new("plain", "none")])
    }
}

#[test]
fn a_copy_between_any_two_devices_is_ordered_on_both_streams() -> Result<()> {
    register_backend(Backend::new("plain", Plain))?;
    let ([a, b], [c, _]) = (devices("near", |_| {}), devices("far", |_| {}));
    let all = [a, b, c, Device::named("plain")?, Device::named("sim")?, Device::cpu()?];
    for (source, target) in all.iter().flat_map(|&source| all.map(|target| (source, target))) {
        let (from, to) = (Buffer::new(source, 100)?, Buffer::from_bytes(target, &[0; 100])?);
        let (source_stream, stream) = (source.create_stream()?, target.create_stream()?);
        target.synchronize()?;
        unsafe {
            source.memset(from.data(), 1, 100, source_stream)?;
            target.memset(to.data(), 2, 100, stream)?;
            target.copy_from_device(to.data(), stream, source, from.data(), source_stream, 100)?;
            source.memset(from.data(), 3, 100, source_stream)?;
            source.destroy_stream(source_stream)?;
            assert_eq!(first_byte(target, to.data(), stream)?, 1, "from {source} to {target}");
        }
    }
    Ok(())
}

#[test]
fn the_time_between_events_needs_two_that_are_timed_and_recorded() -> Result<()> {
    for device in [Device::cpu()?, Device::named("sim")?] {
        let [start, end, untimed] = [true, true, false].map(|timed| DeviceEvent::new(device, timed).unwrap());
        unsafe { start.record(DEFAULT).and(untimed.record(DEFAULT)) }?;
        assert!(end.query()? && end.seconds_since(&start).unwrap_err().to_string().contains("be recorded"));
        assert!(untimed.seconds_since(&start).unwrap_err().to_string().contains("timing"));
        std::thread::sleep(std::time::Duration::from_millis(2));
        unsafe { end.record(DEFAULT) }?;
        assert!(end.seconds_since(&start)? >= 0.002);
    }
    Ok(())
}

#[test]
fn a_bad_index_is_reported_once_by_the_next_synchronisation() -> Result<()> {
    for device in [devices("checked", |_| {})[0], Device::named("sim:1")?] {
        let (table, out) = (Tensor::from_slice(&[5_u8, 6], &[2], device)?, Buffer::new(device, 1)?);
        let [good, bad] = [1_i64, 9].map(|index| Tensor::from_slice(&[index], &[1], device).unwrap());
        let (stream, event) = (device.create_stream()?, DeviceEvent::new(device, false)?);
        device.synchronize()?;
        let take = |index: &Tensor| {
            let args = [Value::Tensor(table.view()), Value::Tensor(index.view())];
            unsafe { op("take")?.plan(device, &args)?.run(&args, &[out.data()], std::ptr::null_mut(), stream) }
        };
        let waits: [&dyn Fn() -> Result<()>; 3] = [
            &|| unsafe { device.synchronize_stream(stream) },
            &|| first_byte(device, out.data(), stream).map(drop),
            &|| unsafe { event.record(stream) }.and_then(|()| event.synchronize()),
        ];
        for wait in waits {
            take(&bad).and(take(&good))?;
            let problem = "`index` holds the index 9, which is out of range for a size of 2";
            assert_eq!(wait().unwrap_err().to_string(), format!("take on {device}: {problem}"));
            wait()?;
            assert_eq!(first_byte(device, out.data(), stream)?, 6);
        }
        take(&bad)?;
        unsafe { device.destroy_stream(stream) }?;
        assert_eq!(device.synchronize().unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    Ok(())
}

#[test]
fn staging_keeps_aliases_and_gaps() -> Result<()> {
    let [device, _] = devices("staged", |_| {});
    let run = |name, args: &[Value<'_>], out: View<'_>| unsafe {
        run_staged(&*op(name)?.plan_into(device, args, &[out])?, args, &[out])
    };
    let (mut x, mut y, mut indices) = ([1_f32, 2.0, 3.0, 4.0, 5.0], [9_f32; 6], [0_i64, 7]);
    let (xs, ys) = (x.as_mut_ptr(), y.as_mut_ptr());
    let view = |data: *mut f32, at, shape, strides| {
        View::new(device, data.wrapping_add(at).cast(), DType::F32, shape, strides)
    };

    let tail = view(xs, 1, &[4], &[1]);
    run("mul", &[Value::Tensor(tail), Value::Float(10.0)], tail)?;
    let (square, shifted) = (view(xs, 0, &[2, 2], &[2, 1]), view(xs, 1, &[2, 2], &[2, 1]));
    run("add", &[Value::Tensor(square), Value::Tensor(shifted)], view(ys, 3, &[2, 2], &[-3, 1]))?;
    let indices = View::new(device, indices.as_mut_ptr().cast(), DType::I64, &[2], &[1]);
    let error = run("take", &[Value::Tensor(tail), Value::Tensor(indices)], view(ys, 0, &[2], &[1])).unwrap_err();

    assert_eq!((x, y), ([1.0, 20.0, 30.0, 40.0, 50.0], [70.0, 90.0, 9.0, 21.0, 50.0, 9.0]));
    assert_eq!((error.argument(), Allocator::of(device).stats().allocated), (Some("index"), 0));
    Ok(())
}

#[test]
fn plans_keep_within_the_devices_limits() -> Result<()> {
    let [device, _] = devices("limited", |info| (info.max_param_bytes, info.max_allocation) = (1024, 1 << 16));
    let parts = (0..20).map(|value| Tensor::from_slice(&[value], &[1], device)).collect::<Result<Vec<_>>>()?;
    let args: Vec<_> = [Value::Int(0)].into_iter().chain(parts.iter().map(|part| Value::Tensor(part.view()))).collect();
    assert_eq!(op("cat")?.plan(device, &args)?.kernels().count(), 3);
    assert_eq!(unsafe { gemcut::host::call(op("cat")?, device, &args) }?[0].to_vec::<i32>()?, Vec::from_iter(0..20));

    let points = Value::Tensor(View::new(device, parts[0].view().data, DType::F32, &[1000, 2], &[2, 1]));
    for k in [1, 1000] {
        assert!(op("knn")?.explain(device, &[points, points, Value::Int(k)])?.workspace <= 1 << 16);
    }
    let many = Value::Tensor(View::new(device, parts[0].view().data, DType::F32, &[20_000, 2], &[2, 1]));
    let error = op("knn")?.explain(device, &[points, many, Value::Int(20_000)]).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("largest allocation is 65536"));
    Ok(())
}

#[test]
fn a_device_is_found_by_the_memory_that_it_shares() {
    let [_, second] = devices("ported", |info| (info.dispatch_key, info.dlpack_type) = (Some("XPU".into()), Some(14)));
    assert_eq!([None, Some(14)].map(|kind| Device::sharing("XPU", kind, 1).unwrap()), [second; 2]);
    assert_eq!(gemcut::dlpack::DLDevice::of(second).device().unwrap(), second);
    for (kind, ordinal) in [(Some(2), 0), (None, 2)] {
        assert_eq!(Device::sharing("XPU", kind, ordinal).unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[test]
fn the_cpus_cache_is_bounded() -> Result<()> {
    let allocator = Allocator::of(Device::cpu()?);
    // Each is too large for the segments before it. None is touched, so they take no memory.
    for size in 200..210 {
        unsafe { allocator.free(allocator.alloc(size * MIB, DEFAULT)?) };
        assert!(allocator.stats().reserved <= 1024 * MIB);
    }
    assert!(allocator.stats().device_frees > 0);
    Ok(())
}
